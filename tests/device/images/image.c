/* Finds the kernels in a cubin, and the cubin in a fat binary. */
#include "../driver/kernel.h"

#include <dlfcn.h>
#include <elf.h>
#include <zstd.h>

enum { DEVICE_ARCHITECTURE = 80 };

/* ---- Cubins: the section .nv.info.NAME holds a kernel's attributes, among them one for each parameter. */

enum { FORMAT_WITH_PAYLOAD = 4, ATTRIBUTE_PARAMETER = 0x17, ATTRIBUTE_LARGE_PARAMETER = 0x45, SIZE_SHIFT = 18 };

typedef struct {
    uint8_t format, id;
    uint16_t payload_size;
} AttributeHeader;

typedef struct {
    uint32_t unused;
    uint16_t ordinal, offset;
    uint32_t size_and_flags;
} ParameterAttribute;

static void read_parameters(KernelCode *code, const char *at, const char *end)
{
    while (at + sizeof(AttributeHeader) <= end) {
        AttributeHeader header;
        ParameterAttribute parameter;
        memcpy(&header, at, sizeof header);
        at += sizeof header;
        if (header.format != FORMAT_WITH_PAYLOAD)
            continue;
        if (header.id == ATTRIBUTE_PARAMETER || header.id == ATTRIBUTE_LARGE_PARAMETER) {
            memcpy(&parameter, at, sizeof parameter);
            while (code->parameter_count <= parameter.ordinal)
                APPEND(code->parameters, code->parameter_count, (Parameter){0});
            size_t size = header.id == ATTRIBUTE_PARAMETER ? parameter.size_and_flags >> SIZE_SHIFT
                                                           : parameter.size_and_flags & UINT16_MAX;
            code->parameters[parameter.ordinal] = (Parameter){parameter.offset, size};
        }
        at += header.payload_size;
    }
}

/* A cubin gives no types. ATen's elementwise kernels reach memory through their third parameter, a std::array<char *,
 * N>, and their functors hold numbers. CuPy's arrays open with their address. Elsewhere any 8-byte parameter may be a
 * pointer, and structs hold rubbish. */
static void guess_pointers(KernelCode *code)
{
    static const char mangled_array[] = "St5arrayIPcLm";
    const char *array = strstr(code->name, "elementwise_kernel") ? strstr(code->name, mangled_array) : NULL;
    size_t array_size = array ? strtoul(array + strlen(mangled_array), NULL, 10) * sizeof(CUdeviceptr) : 0;
    for (size_t i = 0; i < code->parameter_count; i++) {
        Parameter parameter = code->parameters[i];
        if (strncmp(code->name, "cupy_", strlen("cupy_")) == 0 && parameter.size > sizeof(CUdeviceptr))
            APPEND(code->pointer_offsets, code->pointer_count, parameter.offset);
        else if (array ? i == 2 && parameter.size == array_size : parameter.size == sizeof(CUdeviceptr))
            for (size_t word = 0; word < parameter.size; word += sizeof(CUdeviceptr))
                APPEND(code->pointer_offsets, code->pointer_count, parameter.offset + word);
    }
}

static CUresult read_cubin(CUmodule module, const char *image)
{
    static const char prefix[] = ".nv.info.";
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);
    const char *titles = image + sections[header->e_shstrndx].sh_offset;
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (strncmp(titles + section->sh_name, prefix, strlen(prefix)) != 0)
            continue;
        const char *name = titles + section->sh_name + strlen(prefix);
        KernelCode *code = module_add_kernel(module, name, strlen(name));
        read_parameters(code, image + section->sh_offset, image + section->sh_offset + section->sh_size);
        guess_pointers(code);
    }
    return CUDA_SUCCESS;
}

/* ---- Fat binaries: a header, then one entry for each architecture. */

#define FATBIN_MAGIC 0xba55ed50u
#define WRAPPER_MAGIC 0x466243b1u
enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2, FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000 };

typedef struct {
    uint32_t magic, version;
    const void *fatbin;
} FatbinWrapper;

typedef struct {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
} FatbinHeader;

typedef struct {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t compressed_size, unused[2], architecture, name_offset, name_size;
    uint64_t flags, reserved, plain_size;
} FatbinEntry;

/* Parameters do not depend on the architecture, so any entry would do; the device's own is sure to be complete. */
static int merit(const FatbinEntry *entry)
{
    if (entry->kind == ENTRY_CUBIN)
        return entry->architecture == DEVICE_ARCHITECTURE ? 3 : 2;
    return entry->kind == ENTRY_PTX;
}

static CUresult read_plain_image(CUmodule module, const char *image)
{
    return strncmp(image, ELFMAG, SELFMAG) == 0 ? read_cubin(module, image) : ptx_read(module, image);
}

/* Only CUDA 12's tools use LZ4, so its library is opened when it is first needed. */
static bool unpack(char *plain, const char *payload, const FatbinEntry *entry)
{
    if (entry->flags & FLAG_ZSTD)
        return !ZSTD_isError(ZSTD_decompress(plain, entry->plain_size, payload, entry->compressed_size));
    void *lz4 = dlopen("liblz4.so.1", RTLD_NOW | RTLD_LOCAL);
    int (*decompress)(const char *, char *, int, int) = lz4 ? dlsym(lz4, "LZ4_decompress_safe") : NULL;
    if (!decompress)
        unmodelled("a fat binary compressed with LZ4, on a machine without liblz4.so.1,");
    return decompress(payload, plain, (int)entry->compressed_size, (int)entry->plain_size) > 0;
}

static CUresult read_fatbin(CUmodule module, const FatbinHeader *header)
{
    const FatbinEntry *best = NULL;
    const char *at = (const char *)header + header->header_size;
    for (const char *end = at + header->size; at < end;) {
        const FatbinEntry *entry = (const void *)at;
        if (merit(entry) > (best ? merit(best) : 0))
            best = entry;
        at += entry->header_size + entry->size;
    }
    EXPECT(best, NO_BINARY_FOR_GPU);
    const char *payload = (const char *)best + best->header_size;
    if (!(best->flags & (FLAG_ZSTD | FLAG_LZ4)))
        return read_plain_image(module, payload);

    char *plain = zeroed(best->plain_size + 1);
    CUresult result = unpack(plain, payload, best) ? read_plain_image(module, plain) : CUDA_ERROR_INVALID_IMAGE;
    free(plain);
    return result;
}

static bool has_magic(const void *image, uint32_t magic)
{
    /* Not memcmp: the image may be a string shorter than the magic number. */
    return strncmp(image, (const char *)&magic, sizeof magic) == 0;
}

CUresult image_read(CUmodule module, const void *image)
{
    if (has_magic(image, WRAPPER_MAGIC))
        image = ((const FatbinWrapper *)image)->fatbin;
    return has_magic(image, FATBIN_MAGIC) ? read_fatbin(module, image) : read_plain_image(module, image);
}
