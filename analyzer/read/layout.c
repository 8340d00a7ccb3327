#include "layout.h"

#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { FIRST_VERSION_WITH_LAYOUT = 3 };

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): a record's letters are joined on purpose */
const struct trace_layout own_layout = {{
#define FIELD(kind, name) ENCODING_##kind
#define RECORD(tag, name, class, fields) [tag] = fields,
#include "trace_records.def"
}};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

/* Traces of versions 1 and 2 carry no table. This is theirs, and it never changes. */
/* clang-format off */
static const struct trace_layout first_layout = {{
    [1] = "NT", [2] = "NNNNN", [3] = "NNNNN", [4] = "NNNN", [5] = "N", [6] = "N", [7] = "NA", [8] = "NANNNNN",
    [9] = "NN", [10] = "NNNNNNN", [11] = "NN", [12] = "N", [13] = "NNNN", [14] = "NNN", [15] = "NN", [16] = "NN",
    [17] = "NNNNNNNNN", [18] = "NN", [19] = "NNA", [20] = "NHNN", [21] = "NN", [22] = "NNNNNNNN", [23] = "NNNN",
    [24] = "NNN", [25] = "NHN", [26] = "NN", [27] = "N", [28] = "N", [29] = "NN", [30] = "NA", [31] = "NA",
    [32] = "NNN", [33] = "NNN", [34] = "NANNNNHN", [35] = "NAHN", [36] = "HNNNN", [37] = "NHNNNNAAHNN", [38] = "NNNNN",
    [39] = "NNNNN", [40] = "NN", [41] = "NANNN", [42] = "NHNN", [43] = "NHN", [44] = "NH", [45] = "NNNNN", [46] = "NH",
    [47] = "NHN", [48] = "N", [49] = "NNNNN", [50] = "NN", [51] = "HN", [52] = "N", [53] = "HANNN", [54] = "HN",
    [60] = "NNNT", [61] = "NN", [62] = "NNT", [63] = "NNNT", [64] = "NN", [65] = "N", [66] = "NNN", [67] = "N",
    [68] = "NNN", [80] = "NNNN", [81] = "N", [82] = "NN", [83] = "HNNN", [84] = "N", [85] = "NN", [100] = "NN",
}};
/* clang-format on */

static bool can_be_read(const char *fields, const char *own_fields)
{
    return !fields[strspn(fields, ENCODING_NUMBER ENCODING_ADDRESS ENCODING_HANDLE ENCODING_TEXT)] &&
           (!own_fields || !strncmp(fields, own_fields, MIN(strlen(fields), strlen(own_fields))));
}

const struct trace_layout *read_layout(int descriptor, const struct trace_header *header, const char **problem)
{
    if (header->version < FIRST_VERSION_WITH_LAYOUT)
        return &first_layout;
    size_t size = header->header_size - sizeof *header;
    struct layout_header *stored = keep(sizeof *stored + size); /* so zeros follow the table */
    const char *table = (const char *)(stored + 1);
    *problem = "the trace is cut off inside its header";
    if (pread(descriptor, stored, size, sizeof *header) != (ssize_t)size)
        return NULL;
    *problem = "the trace's header is damaged";
    if (sizeof *stored + stored->length > size || (uint32_t)XXH3_64bits(table, stored->length) != stored->checksum)
        return NULL;
    struct trace_layout *layout = keep(sizeof *layout);
    for (const char *row = table; row < table + stored->length; row += 1 + strlen(row + 1) + 1) {
        uint8_t tag = *row;
        if (!tag || !can_be_read(row + 1, own_layout.fields[tag]))
            return NULL;
        layout->fields[tag] = row + 1;
    }
    *problem = NULL;
    return layout;
}
