/* The graph API, through which PyTorch runs convolutions and attention. A descriptor is a bag of attributes, and every
 * graph of operations has one engine. */
#include "cudnn_context.h"

#define WORKSPACE_SIZE (64 * KIB)

typedef struct {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    void *values; /* descriptors are copied, since the program may destroy its own */
} Attribute;

typedef struct {
    cudnnBackendDescriptorType_t type;
    Attribute *attributes;
    size_t count;
} Descriptor;

static size_t width_of(cudnnBackendAttributeType_t type)
{
    switch (type) {
    case CUDNN_TYPE_BOOLEAN:
    case CUDNN_TYPE_CHAR:
        return 1;
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
        return 8;
    case CUDNN_TYPE_FRACTION:
        return sizeof(cudnnFraction_t);
    default:
        return sizeof(int);
    }
}

static const Attribute *attribute_of(const Descriptor *descriptor, cudnnBackendAttributeName_t name)
{
    for (size_t i = descriptor ? descriptor->count : 0; i--;)
        if (descriptor->attributes[i].name == name)
            return &descriptor->attributes[i];
    return NULL;
}

static Descriptor *child_of(const Descriptor *descriptor, cudnnBackendAttributeName_t name)
{
    const Attribute *attribute = attribute_of(descriptor, name);
    return attribute && attribute->count ? *(Descriptor **)attribute->values : NULL;
}

static void copy_attributes(Descriptor *to, const Descriptor *from)
{
    for (const Attribute *attribute = from->attributes; attribute < from->attributes + from->count; attribute++)
        cudnnBackendSetAttribute(to, attribute->name, attribute->type, attribute->count, attribute->values);
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t *descriptor)
{
    *descriptor = duplicate(&(Descriptor){.type = type}, sizeof(Descriptor));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t handle)
{
    Descriptor *descriptor = handle;
    if (!descriptor)
        return CUDNN_STATUS_SUCCESS;
    for (const Attribute *each = descriptor->attributes; each < descriptor->attributes + descriptor->count; each++) {
        for (int64_t i = 0; each->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < each->count; i++)
            cudnnBackendDestroyDescriptor(((Descriptor **)each->values)[i]);
        free(each->values);
    }
    free(descriptor->attributes);
    free(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t handle, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void *values)
{
    Descriptor *descriptor = handle;
    if (!descriptor || count < 0 || (count && !values))
        return CUDNN_STATUS_BAD_PARAM;
    Attribute attribute = {name, type, count, duplicate(values, count * width_of(type))};
    for (int64_t i = 0; type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < count; i++) {
        const Descriptor *original = ((Descriptor *const *)values)[i];
        cudnnBackendDescriptor_t *copy = &((cudnnBackendDescriptor_t *)attribute.values)[i];
        if (original && !cudnnBackendCreateDescriptor(original->type, copy))
            copy_attributes(*copy, original);
    }
    APPEND(descriptor->attributes, descriptor->count, attribute);
    return CUDNN_STATUS_SUCCESS;
}

static void set_number(Descriptor *descriptor, cudnnBackendAttributeName_t name, int64_t number)
{
    cudnnBackendSetAttribute(descriptor, name, CUDNN_TYPE_INT64, 1, &number);
}

static void set_child(Descriptor *descriptor, cudnnBackendAttributeName_t name, Descriptor *child)
{
    cudnnBackendSetAttribute(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &child);
}

static void recommend_engine(Descriptor *heuristics)
{
    cudnnBackendDescriptor_t engine, configuration;
    cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
    set_child(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, child_of(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH));
    set_number(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 0);
    cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, &configuration);
    set_child(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, engine);
    cudnnBackendFinalize(configuration);
    set_child(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, configuration);
    cudnnBackendDestroyDescriptor(configuration);
    cudnnBackendDestroyDescriptor(engine);
}

/* This is where the attributes that can only be read are worked out. */
cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t handle)
{
    Descriptor *descriptor = handle;
    if (!descriptor)
        return CUDNN_STATUS_BAD_PARAM;
    if (descriptor->type == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
        cudnnBackendSetAttribute(descriptor, CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED, CUDNN_TYPE_INT32, 1, &(int){0});
    if (descriptor->type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
        set_number(descriptor, CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, 1);
    else if (descriptor->type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
        recommend_engine(descriptor);
    else if (descriptor->type == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)
        set_number(descriptor, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, WORKSPACE_SIZE);
    else if (descriptor->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
        set_number(descriptor, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, WORKSPACE_SIZE);
    return CUDNN_STATUS_SUCCESS;
}

/* Descriptors are returned by filling in those that the caller has made. */
cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room, int64_t *count, void *values)
{
    const Attribute *attribute = attribute_of(descriptor, name);
    if (!descriptor || (attribute && attribute->type != type))
        return CUDNN_STATUS_BAD_PARAM;
    if (name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) /* as cuDNN 9.19 answers */
        return CUDNN_STATUS_NOT_SUPPORTED;
    if (count)
        *count = attribute ? attribute->count : 0;
    for (int64_t i = 0; attribute && values && i < room && i < attribute->count; i++) {
        if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
            copy_attributes(((Descriptor **)values)[i], ((Descriptor **)attribute->values)[i]);
        else
            memcpy((char *)values + i * width_of(type), (char *)attribute->values + i * width_of(type), width_of(type));
    }
    return CUDNN_STATUS_SUCCESS;
}

/* PyTorch builds no graph but a convolution, with what it fuses into that, or attention. */
static const char *kernel_for(const Attribute *operations)
{
    for (int64_t i = 0; i < operations->count; i++) {
        cudnnBackendDescriptorType_t type = ((Descriptor **)operations->values)[i]->type;
        if (type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
            return "sm80_xmma_fprop_implicit_gemm_execute_kernel__5x_cudnn";
        if (type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR)
            return "sm80_xmma_dgrad_implicit_gemm_execute_kernel__5x_cudnn";
        if (type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR)
            return "sm80_xmma_wgrad_implicit_gemm_execute_kernel__5x_cudnn";
    }
    return "cudnn_generated_fort_native_sdpa_sm80_flash";
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack)
{
    const Descriptor *engine =
        child_of(child_of(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG), CUDNN_ATTR_ENGINECFG_ENGINE);
    const Attribute *operations =
        attribute_of(child_of(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH), CUDNN_ATTR_OPERATIONGRAPH_OPS);
    const Attribute *pointers = attribute_of(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    if (!handle || !operations || !pointers)
        return CUDNN_STATUS_BAD_PARAM;
    return launch_operation(handle, kernel_for(operations), pointers->values, pointers->count);
}
