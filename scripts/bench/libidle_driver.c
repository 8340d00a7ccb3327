/* A preload for behind the shim, in which launches do nothing. With many threads the stand-in's own lock would
 * otherwise be all that a benchmark measures. */
int idle_launch(void)
{
    return 0;
}

int cuLaunchKernel(void) __attribute__((alias("idle_launch")));
int cublasGemmEx(void) __attribute__((alias("idle_launch")));
int cuGraphLaunch(void) __attribute__((alias("idle_launch")));
