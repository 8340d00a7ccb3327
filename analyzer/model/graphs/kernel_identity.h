/* What a kernel is, in terms that hold from one run or build to another, and what its name says about the program. */
#pragma once

#include "support/table.h"

/* TRAIT(subject, value, parts of a demangled name that show it...) */
#define KERNEL_TRAITS(TRAIT) \
    TRAIT(PRECISION, "fp16", "c10::Half", "__half", "half_t", "_f16", "fp16", "::float16", "hgemm", "h16816gemm", \
          "h1688gemm", "h884gemm", "_hsh_", "_hss_") \
    TRAIT(PRECISION, "bf16", "BFloat16", "bfloat16", "bf16", "_tst_", "_tss_") \
    TRAIT(PRECISION, "fp8", "Float8", "e4m3", "e5m2", "fp8") \
    TRAIT(PRECISION, "tf32", "tf32", "tensorop_s1688gemm_") \
    TRAIT(PRECISION, "fp64", "dgemm", "d884gemm", "f64f64") \
    TRAIT(ATTENTION, "flash", "flash_fwd", "flash_bwd", "FlashAttn") \
    TRAIT(ATTENTION, "memory-efficient", "fmha_cutlass") \
    TRAIT(ATTENTION, "cuDNN", "native_sdpa", "flash_fprop", "flash_bprop") \
    TRAIT(ATTENTION, "flex", "fused_flex_attention") \
    TRAIT(SOFTMAX, "softmax", "softmax", "SoftMax") \
    TRAIT(COMPILER, "Inductor", "triton_poi_", "triton_per_", "triton_red_", "triton_tem_", "triton_for_")

enum trait_subject { TRAIT_PRECISION, TRAIT_ATTENTION, TRAIT_SOFTMAX, TRAIT_COMPILER };

struct kernel_identity {
    uint64_t key;
    uint64_t hash;     /* of the name */
    const char *name;  /* demangled, since a mangled name can hold a hash that changes with every build */
    const char *label; /* short, but with its types: "vectorized_elementwise_kernel<add> [bf16]" */
    unsigned traits;   /* a bit for each row above */
    UT_hash_handle hh;
};

/* `key` is hash_string(mangled). Not for use from several threads. */
const struct kernel_identity *kernel_identity(const char *mangled, uint64_t key);
/* The values, among these traits, of one subject: "fp16 and tf32". NULL if there are none. */
const char *name_traits(unsigned traits, enum trait_subject subject);
