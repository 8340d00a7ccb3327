/* usage: runtime_client LIBCUDART, or runtime_client_static
 * Starts NVIDIA's runtime, and prints what it answers. Then it lists on stderr the entry points that the runtime has
 * kept, and whose they are, by searching the runtime's writable memory. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#ifdef STATIC_RUNTIME
#define RUNTIME(name) name
#else
#define RUNTIME(name) ((__typeof__(name) *)dlsym(runtime, #name))
#endif

static int list_entry_points(struct dl_phdr_info *module, size_t size, void *runtime_function)
{
    (void)size;
    Dl_info found;
    struct link_map *runtime = NULL;
    if (!dladdr1(runtime_function, &found, (void **)&runtime, RTLD_DL_LINKMAP) || runtime->l_addr != module->dlpi_addr)
        return 0;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        void **word = (void **)((module->dlpi_addr + segment->p_vaddr) & -sizeof *word);
        for (void **end = word + segment->p_memsz / sizeof *word; word < end; word++)
            if (dladdr(*word, &found) && found.dli_saddr == *word && found.dli_sname &&
                !strncmp(found.dli_sname, "cu", 2))
                fprintf(stderr, "holds %s %s\n", found.dli_sname, found.dli_fname);
    }
    return 1;
}

int main(int count, char **arguments)
{
    void *runtime = dlopen(count > 1 ? arguments[1] : NULL, RTLD_NOW);
    if (!runtime) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    int version = 0, devices = 0;
    void *memory = NULL;
    printf("cudaDriverGetVersion %d\n", RUNTIME(cudaDriverGetVersion)(&version));
    printf("cudaGetDeviceCount %d\n", RUNTIME(cudaGetDeviceCount)(&devices));
    printf("version %d, devices %d\n", version, devices);
    cudaError_t result = RUNTIME(cudaMalloc)(&memory, 12345);
    printf("cudaMalloc %d\n", result);
    printf("cudaFree %d\n", RUNTIME(cudaFree)(memory));
    dl_iterate_phdr(list_entry_points, (void *)RUNTIME(cudaMalloc));
    return result;
}
