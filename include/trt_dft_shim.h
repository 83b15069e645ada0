/* The boundary inside libtrt_dft_plugins.so, between its C++ shim and its Rust code.
 *
 * Nothing here is exported from the library. `scripts/generate` writes the Rust side,
 * src/shim/bindings.rs. */

#ifndef TRT_DFT_SHIM_H
#define TRT_DFT_SHIM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Plain data, laid out as the TensorRT type that each comment names, in versions 10 and 11. */

#define DFTOPS_MAX_RANK 8

/* Dims */
typedef struct DftopsDims {
    int32_t rank;
    int64_t lens[DFTOPS_MAX_RANK];
} DftopsDims;

/* PluginTensorDesc */
typedef struct DftopsTensor {
    DftopsDims dims;
    int32_t dtype;
    int32_t format;
    float scale;
} DftopsTensor;

/* DynamicPluginTensorDesc */
typedef struct DftopsTensorRange {
    DftopsTensor tensor;
    DftopsDims min;
    DftopsDims max;
    DftopsDims opt;
} DftopsTensorRange;

/* PluginField */
typedef struct DftopsField {
    char const* name;
    void const* data;
    int32_t kind;
    int32_t length;
} DftopsField;

/* PluginFieldCollection */
typedef struct DftopsFields {
    int32_t count;
    DftopsField const* fields;
} DftopsFields;

typedef struct DftopsExpr DftopsExpr;               /* IDimensionExpr */
typedef struct DftopsExprBuilder DftopsExprBuilder; /* IExprBuilder */

/* DimsExprs */
typedef struct DftopsExprs {
    int32_t rank;
    DftopsExpr const* lens[DFTOPS_MAX_RANK];
} DftopsExprs;

/* What Rust offers. A table keeps these functions out of the library's exports.
 *
 * No function unwinds. One that fails logs why, and returns null, false, 0 for a size, or -1 for
 * a status or a count. */

typedef struct DftopsPlugin DftopsPlugin;

typedef struct DftopsOperator {
    char const* name;
    DftopsFields const* fields;
} DftopsOperator;

typedef struct DftopsPluginApi {
    DftopsPlugin* (*create)(char const* op, char const* layer, DftopsFields const* fields);
    DftopsPlugin* (*deserialize)(char const* op, char const* layer, void const* bytes, size_t size);
    DftopsPlugin* (*clone)(DftopsPlugin const* plugin);
    void (*destroy)(DftopsPlugin* plugin);

    /* The results live as long as the plugin. */
    DftopsFields const* (*saved_fields)(DftopsPlugin const* plugin);
    void const* (*saved_bytes)(DftopsPlugin const* plugin, size_t* size);
    char const* (*description)(DftopsPlugin const* plugin);

    int32_t (*output_count)(DftopsPlugin const* plugin);
    int32_t (*output_dtypes)(DftopsPlugin const* plugin, int32_t const* inputs, int32_t input_count,
                             int32_t* outputs, int32_t output_count);
    int32_t (*output_shapes)(DftopsPlugin const* plugin, DftopsExprs const* inputs,
                             int32_t input_count, DftopsExprs const* shape_inputs,
                             int32_t shape_input_count, DftopsExprs* outputs, int32_t output_count,
                             DftopsExprBuilder* builder);
    bool (*supports_format)(DftopsPlugin const* plugin, int32_t position, DftopsTensor const* first,
                            DftopsTensor const* candidate);
    int32_t (*configure)(DftopsPlugin const* plugin, DftopsTensorRange const* inputs,
                         int32_t input_count, DftopsTensorRange const* outputs,
                         int32_t output_count);
    size_t (*workspace_bytes)(DftopsPlugin const* plugin, DftopsTensorRange const* inputs,
                              int32_t input_count, DftopsTensorRange const* outputs,
                              int32_t output_count);

    /* Writes at most `capacity` tactics, and returns how many there are. */
    int32_t (*tactics)(DftopsPlugin const* plugin, int32_t* tactics, int32_t capacity);
    int32_t (*set_tactic)(DftopsPlugin const* plugin, int32_t tactic);
    int32_t (*change_shape)(DftopsPlugin const* plugin, DftopsTensor const* inputs,
                            int32_t input_count, DftopsTensor const* outputs, int32_t output_count);
    int32_t (*enqueue)(DftopsPlugin const* plugin, DftopsTensor const* input_descriptions,
                       DftopsTensor const* output_descriptions, void const* const* inputs,
                       void* const* outputs, void* workspace, void* stream);
} DftopsPluginApi;

/* What the shim offers: C++ objects for TensorRT, and virtual calls on TensorRT's own objects.
 * `major` is TensorRT's major version, 10 or 11, on which those vtables depend. */

typedef struct DftopsCreator DftopsCreator;           /* IPluginCreatorInterface */
typedef struct DftopsRegistry DftopsRegistry;         /* IPluginRegistry */
typedef struct DftopsLogger DftopsLogger;             /* ILogger */
typedef struct DftopsLoggerFinder DftopsLoggerFinder; /* ILoggerFinder */

/* The arguments must outlive the creator. The result is null when memory runs out. */
DftopsCreator* dftops_shim_new_v3_creator(DftopsPluginApi const* api, DftopsOperator op,
                                          char const* version);
DftopsCreator* dftops_shim_new_v2_creator(DftopsPluginApi const* api, DftopsOperator op,
                                          char const* version);

DftopsCreator* const* dftops_shim_registered(DftopsRegistry* registry, int32_t major,
                                             int32_t* count);
bool dftops_shim_register(DftopsRegistry* registry, int32_t major, DftopsCreator* creator);

DftopsLogger* dftops_shim_find_logger(DftopsLoggerFinder* finder, int32_t major);
void dftops_shim_log(DftopsLogger* logger, int32_t major, int32_t severity, char const* message);

DftopsExpr const* dftops_shim_constant(DftopsExprBuilder* builder, int64_t value);
DftopsExpr const* dftops_shim_operation(DftopsExprBuilder* builder, int32_t operation,
                                        DftopsExpr const* left, DftopsExpr const* right);
/* The expression's value, or -1 if it is not a constant. */
int64_t dftops_shim_known(DftopsExpr const* expr);

#ifdef __cplusplus
}
#endif

#endif
