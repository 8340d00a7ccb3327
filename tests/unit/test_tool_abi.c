/* Holds the shim's own spelling of NVTX's and CUPTI's interfaces against NVIDIA's headers. */
#include "unit.h"

#include <cupti.h>
#include <nvtx3/nvToolsExt.h>

#include "preload/lookup/cupti_abi.h"
#include "preload/lookup/nvtx_abi.h"
#include "same_field.h"

TEST(nvtx_structures)
{
    assert_int_equal(sizeof(struct nvtx_event), sizeof(nvtxEventAttributes_t));
    SAME_FIELD(nvtx_event, size, nvtxEventAttributes_t, size);
    SAME_FIELD(nvtx_event, message_type, nvtxEventAttributes_t, messageType);
    SAME_FIELD(nvtx_event, message, nvtxEventAttributes_t, message);
    assert_int_equal(sizeof(struct nvtx_callbacks), sizeof(NvtxExportTableCallbacks));
    SAME_FIELD(nvtx_callbacks, get_slots, NvtxExportTableCallbacks, GetModuleFunctionTable);
    assert_int_equal(sizeof(struct nvtx_version), sizeof(NvtxExportTableVersionInfo));
    SAME_FIELD(nvtx_version, version, NvtxExportTableVersionInfo, version);
    SAME_FIELD(nvtx_version, set_tool_version, NvtxExportTableVersionInfo, SetInjectionNvtxVersion);
}

TEST(nvtx_constants)
{
    assert_int_equal(NVTX_API_VERSION, NVTX_VERSION);
    assert_int_equal(NVTX_UNTRACKED, NVTX_NO_PUSH_POP_TRACKING);
    assert_int_equal(NVTX_TABLE_CALLBACKS, NVTX_ETID_CALLBACKS);
    assert_int_equal(NVTX_TABLE_VERSION, NVTX_ETID_VERSIONINFO);
    assert_int_equal(NVTX_TEXT_ASCII, NVTX_MESSAGE_TYPE_ASCII);
    assert_int_equal(NVTX_TEXT_WIDE, NVTX_MESSAGE_TYPE_UNICODE);
    assert_int_equal(NVTX_TEXT_REGISTERED, NVTX_MESSAGE_TYPE_REGISTERED);
    assert_int_equal(NVTX_MODULES, NVTX_CB_MODULE_SIZE);
}

TEST(nvtx_slots)
{
#define SAME_SLOT(name, module, slot, ...) \
    assert_int_equal(NVTX_MODULE_##module, NVTX_CB_MODULE_##module); \
    assert_int_equal(slot, NVTX_CBID_##module##_##name);
    NVTX_CALLS(SAME_SLOT)
    const NvtxExportTableCallbacks *callbacks = NVTX_VERSIONED_IDENTIFIER(nvtxGetExportTable)(NVTX_ETID_CALLBACKS);
    const unsigned sizes[NVTX_MODULES] = NVTX_MODULE_SIZES;
    for (int module = 1; module < NVTX_MODULES; module++) {
        unsigned size = 0;
        assert_true(callbacks->GetModuleFunctionTable(module, NULL, &size));
        assert_int_equal(sizes[module], size);
        assert_true(size <= NVTX_MOST_SLOTS);
    }
}

TEST(cupti)
{
    SAME_FIELD(cupti_call, correlation, CUpti_CallbackData, correlationId);
    SAME_FIELD(cupti_graph_run, kind, CUpti_ActivityGraphTrace2, kind);
    SAME_FIELD(cupti_graph_run, correlation, CUpti_ActivityGraphTrace2, correlationId);
    SAME_FIELD(cupti_graph_run, start, CUpti_ActivityGraphTrace2, start);
    SAME_FIELD(cupti_graph_run, end, CUpti_ActivityGraphTrace2, end);
    SAME_FIELD(cupti_graph_run, end, CUpti_ActivityGraphTrace, end);
    assert_int_equal(CUPTI_NOT_INITIALIZED, CUPTI_ERROR_NOT_INITIALIZED);
    assert_int_equal(CUPTI_HAS_SUBSCRIBER, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
    assert_int_equal(CUPTI_DRIVER_CALLS, CUPTI_CB_DOMAIN_DRIVER_API);
    assert_int_equal(CUPTI_GRAPH_LAUNCH, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch);
    assert_int_equal(CUPTI_GRAPH_LAUNCH_PTSZ, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz);
    assert_int_equal(CUPTI_GRAPH_RUNS, CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    assert_int_equal(CUPTI_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}
