// C++ that host.c loads after the shim has taken native stacks: exceptions and thread exits must still unwind.
#include <cstdio>
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdexcept>
#include <unistd.h>

namespace
{
struct Witness {
    const char *name;
    ~Witness()
    {
        CUdeviceptr memory;
        CUcontext context;
        bool worked = !cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context) &&
                      !cuMemAlloc(&memory, 4096);
        std::printf("%s=%d\n", name, worked);
    }
};

void *leave(void *)
{
    Witness witness{"exited"};
    pthread_exit(nullptr);
}

void *wait_for_cancellation(void *)
{
    Witness witness{"cancelled"};
    for (;;)
        pause();
}
} // namespace

extern "C" void unwind(void)
{
    {
        Witness witness{"returned"};
    }
    try {
        Witness witness{"thrown"};
        throw std::runtime_error("caught=1");
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
    pthread_t thread;
    pthread_create(&thread, nullptr, leave, nullptr);
    pthread_join(thread, nullptr);
    pthread_create(&thread, nullptr, wait_for_cancellation, nullptr);
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
    std::printf("libunwind_is_global=%d\n", dlsym(RTLD_DEFAULT, "unw_backtrace") != nullptr);
}
