#include "unit.h"

#include "analyzer/model/code/demangle.c"
#include "analyzer/model/graphs/kernels.c"
#include "support/base.h"

/* void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>, std::array<char*, 1ul>>(int, ...)
 */
#define FILL "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_"
/* void ns::scale(float*, long, ns::Options) */
#define SCALE "_ZN2ns5scaleEPflNS_7OptionsE"

static struct kernel *with_parameters(const char *name, const uint64_t (*layout)[2], size_t count)
{
    struct kernel *kernel = kernel_create(name, true);
    for (size_t i = 0; i < count; i++)
        kernel_add_parameter(kernel, layout[i][0], layout[i][1]);
    return kernel;
}

static enum trust trust_at(const struct kernel *kernel, uint64_t offset)
{
    return kernel_use_at(kernel, &(struct record_node){0}, offset).trust;
}

TEST(names_are_shortened_to_what_tells_them_apart)
{
    assert_string_equal(shorten_name(FILL), "vectorized_elementwise_kernel<FillFunctor>");
    assert_string_equal(shorten_name(SCALE), "scale");
    assert_string_equal(shorten_name("_ZN12_GLOBAL__N_14copyEPi"), "copy");
    assert_string_equal(shorten_name("triton_poi_fused_add_0"), "triton_poi_fused_add_0");
    assert_string_equal(shorten_name("_Z"), "_Z");
    assert_int_equal(strlen(shorten_name(format("%0200d", 0))), MAX_SHORT_NAME);
}

TEST(only_pointers_are_trusted_in_atens_kernels)
{
    struct kernel *fill = with_parameters(FILL, (const uint64_t[][2]){{0, 4}, {8, 16}, {24, 8}}, 3);
    assert_int_equal(trust_at(fill, 16), TRUST_NONE);
    assert_int_equal(trust_at(fill, 24), TRUST_CERTAIN);
    assert_int_equal(trust_at(fill, 32), TRUST_NONE);
    assert_true(kernel_has_number_at(fill, 0));
    assert_false(kernel_has_number_at(fill, 8));
}

TEST(a_number_is_no_address_and_a_foreign_struct_is_only_likely)
{
    struct kernel *scale = with_parameters(SCALE, (const uint64_t[][2]){{0, 8}, {8, 8}, {16, 32}}, 3);
    assert_int_equal(trust_at(scale, 0), TRUST_CERTAIN);
    assert_int_equal(trust_at(scale, 8), TRUST_NONE);
    assert_int_equal(trust_at(scale, 40), TRUST_LIKELY);
    assert_int_equal(kernel_parameter_at(scale, 40), 2);
}

TEST(without_types_the_size_decides)
{
    struct kernel *plain = with_parameters("triton_poi_fused_add_0", (const uint64_t[][2]){{0, 8}, {8, 128}}, 2);
    assert_int_equal(trust_at(plain, 0), TRUST_CERTAIN);
    assert_int_equal(trust_at(plain, 16), TRUST_LIKELY);
}

TEST(an_array_of_cupys_opens_with_its_address)
{
    struct kernel *add =
        with_parameters("cupy_add__float32_float32_float32", (const uint64_t[][2]){{0, 32}, {32, 32}}, 2);
    assert_int_equal(trust_at(add, 32), TRUST_CERTAIN);
    assert_int_equal(trust_at(add, 40), TRUST_NONE);
}

static struct use use_in(const char *kernel, const char *type, uint64_t size, uint64_t offset, uint64_t length)
{
    struct parameter parameter = {0, size, PARAMETER_OTHER, pointers_in(kernel, type, size)};
    struct use use = kernel_use_at(&(struct kernel){kernel, .parameters = {&parameter, 1, 1}},
                                   &(struct record_node){.list_length = length}, offset);
    RELEASE(&parameter.pointers);
    return use;
}

TEST(a_list_is_trusted_as_far_as_it_is_filled)
{
    const char *kernel = "_ZN2at25multi_tensor_apply_kernelI18TensorListMetadataILi2EE14UnaryOpFunctorIfLi2ELi1ELi1EEE";
    const char *type = "at::native::TensorListMetadata<2>";
    assert_int_equal(use_in(kernel, type, 3144, 16, 3).access, ACCESS_READ);
    assert_int_equal(use_in(kernel, type, 3144, 512 + 16, 3).access, ACCESS_WRITE);
    assert_int_equal(use_in(kernel, type, 3144, 24, 3).trust, TRUST_NONE);
    assert_int_equal(use_in(kernel, type, 3152, 16, 3).trust, TRUST_NONE);
}

/* The offsets are those of the H200's trace of a whole step. */
TEST(strided_kernels_and_reductions_have_rubbish_around_their_pointers)
{
    const char *strided = "_ZN2at6native18elementwise_kernelILi128E",
               *closure = "gpu_kernel_impl_nocast<>::{lambda(int)#1}";
    assert_int_equal(use_in(strided, closure, 648, 608, 0).access, ACCESS_WRITE);
    assert_int_equal(use_in(strided, closure, 648, 624, 0).access, ACCESS_READ);
    assert_int_equal(use_in(strided, closure, 648, 504, 0).trust, TRUST_NONE);
    assert_int_equal(use_in(strided, closure, 536, 520, 0).trust, TRUST_NONE);
    assert_int_equal(use_in("_ZN2at", "at::native::ReduceOp<float>", 1048, 984, 0).access, ACCESS_READ);
    assert_int_equal(use_in("_ZN2at", "at::native::ReduceOp<float>", 1048, 992, 0).access, ACCESS_WRITE);
    assert_int_equal(use_in("_ZN2at", "at::native::ReduceOp<float>", 1048, 336, 0).trust, TRUST_NONE);
}
