/* dftops: the Fourier transforms of neural networks. Link with -ldftops.
 *
 * Every function may be called from any thread, and in the child of a fork. None ends the process:
 * a failure is a status, and dftops_last_error() tells its cause.
 *
 * Inputs are never written to, and an output must not share memory with one. Arithmetic is in
 * double if all the tensors of a call are, and in float for any mix of the narrower types. A real
 * input may stand for a complex one. Plans are cached.
 *
 * `threads` is the most that a call may use, the calling one included; 0 means all cores. Results
 * do not depend on it.
 */

#ifndef DFTOPS_H
#define DFTOPS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t dftops_status;
enum {
    DFTOPS_OK = 0,
    DFTOPS_INVALID_ARGUMENT = 1, /* The output is as it was. */
    DFTOPS_OUT_OF_MEMORY = 2,
    DFTOPS_INTERNAL_ERROR = 3,
    DFTOPS_NOT_FOUND = 4,    /* No function has the name. */
    DFTOPS_FILE_ERROR = 5,   /* The system would not read or write it. */
    DFTOPS_DEVICE_ERROR = 6, /* It is missing, or it failed. */
    DFTOPS_CALLEE_FAILED = 7 /* A callback did, or a kernel that TVM compiled. */
};

/* Why the calling thread's last failed call failed. It is valid until that thread's next failure. */
const char *dftops_last_error(void);

/* A complex number is one element: two numbers, the real part first. */
typedef int32_t dftops_element;
enum {
    DFTOPS_F16 = 1,
    DFTOPS_BF16 = 2,
    DFTOPS_F32 = 3,
    DFTOPS_F64 = 4,
    DFTOPS_COMPLEX_F16 = 5,
    DFTOPS_COMPLEX_BF16 = 6,
    DFTOPS_COMPLEX_F32 = 7,
    DFTOPS_COMPLEX_F64 = 8
};

/* A tensor in the caller's memory. */
typedef struct {
    void *data; /* The element at index zero, aligned to one number. */
    dftops_element element;
    size_t rank;
    const size_t *shape;
    const ptrdiff_t *strides; /* In elements, of any sign. NULL means row-major with no gaps. */
} dftops_view;

/* The complex side of a real transform has n / 2 + 1 bins along the last listed axis. */
typedef int32_t dftops_kind;
enum { DFTOPS_REAL_TO_COMPLEX = 1, DFTOPS_COMPLEX_TO_REAL = 2, DFTOPS_COMPLEX_TO_COMPLEX = 3 };

/* Forward is exp(-2 pi i jk / n). */
typedef int32_t dftops_direction;
enum { DFTOPS_FORWARD = 0, DFTOPS_INVERSE = 1 };

/* Which direction divides by the number of samples, as NumPy's `norm`. */
typedef int32_t dftops_scaling;
enum { DFTOPS_SCALE_BACKWARD = 0, DFTOPS_SCALE_ORTHO = 1, DFTOPS_SCALE_FORWARD = 2 };

/* The bins kept along an axis of a spectrum: the first `low`, followed by the last `high`. */
typedef struct {
    size_t low;
    size_t high; /* 0 along a onesided axis. */
} dftops_modes;

typedef struct {
    dftops_kind kind;
    dftops_direction direction;
    dftops_scaling scaling;
    size_t axis_count;
    /* Negative ones count from the end. */
    const ptrdiff_t *axes;
    /* The samples along each axis, to which the input is cut or padded with zeros. NULL means the
     * input's lengths, and 2 * (bins - 1) along a onesided one. */
    const size_t *lengths;
    /* NULL keeps all. Otherwise the spectrum holds only these; as an input it needs `lengths`. */
    const dftops_modes *modes;
} dftops_transform;

/* Both shapes have `rank` entries. */
dftops_status dftops_fft_shape(const dftops_transform *transform, size_t rank,
                               const size_t *input_shape, size_t *output_shape);

dftops_status dftops_fft(const dftops_transform *transform, const dftops_view *input,
                         const dftops_view *output, size_t threads);

/* irfftn(rfftn(input, lengths) * weights, lengths), with any padding cut off again. The weights are
 * complex, and broadcast to the spectrum's shape. The output has the input's shape, less what the
 * lengths cut off. `lengths` may be NULL. */
dftops_status dftops_spectral_filter(size_t axis_count, const ptrdiff_t *axes,
                                     const size_t *lengths, const dftops_view *input,
                                     const dftops_view *weights, const dftops_view *output,
                                     size_t threads);

/* With padding, half a frame is added at each end of a signal, and the inverse cuts it off. */
typedef int32_t dftops_padding;
enum { DFTOPS_PAD_NONE = 0, DFTOPS_PAD_ZEROS = 1, DFTOPS_PAD_REFLECT = 2 };

/* Signals are real, [..., samples], and spectra [..., frames, frame_len / 2 + 1]. The window is a
 * real vector; one shorter than a frame lies in its middle. */
typedef struct {
    size_t frame_len;
    size_t hop_len;
    dftops_padding padding;
    dftops_scaling scaling;
} dftops_framing;

/* `spectrum_shape` has signal_rank + 1 entries. */
dftops_status dftops_stft_shape(const dftops_framing *framing, size_t signal_rank,
                                const size_t *signal_shape, size_t *spectrum_shape);

dftops_status dftops_stft(const dftops_framing *framing, const dftops_view *signal,
                          const dftops_view *window, const dftops_view *spectrum, size_t threads);

/* The signals may have any number of samples. One that no window covers is zero: there the squared
 * windows sum to at most (epsilon * max|window|)^2, with float's epsilon, or double's for double. */
dftops_status dftops_istft(const dftops_framing *framing, const dftops_view *spectrum,
                           const dftops_view *window, const dftops_view *signal, size_t threads);

/* ---- The runtime: tensors, packed functions and modules. See docs/runtime.md.
 *
 * `result` is written only on success, and the caller frees what it receives; NULL may be freed.
 * Arguments are only borrowed. Handles may be freed in any order, and used by many threads at once,
 * except a module while it is added to. A GPU does not survive a fork. Names are UTF-8.
 */

typedef struct dftops_tensor dftops_tensor;
typedef struct dftops_function dftops_function;
typedef struct dftops_module dftops_module;
struct DLManagedTensorVersioned; /* DLPack's. */

/* WebGPU needs a library that was built with the cargo feature `webgpu`. */
enum { DFTOPS_CPU = 0, DFTOPS_CUDA = 1, DFTOPS_WEBGPU = 2 };

typedef struct {
    int32_t kind;
    uint32_t ordinal; /* 0, except for other CUDA devices. */
} dftops_device;

/* Returns when all the work that the device was given is done. */
dftops_status dftops_device_wait(dftops_device device);

/* The type of a tensor's elements. A complex tensor ends in an axis of 2. */
typedef int32_t dftops_dtype;
enum {
    DFTOPS_DTYPE_F16 = 1,
    DFTOPS_DTYPE_BF16 = 2,
    DFTOPS_DTYPE_F32 = 3,
    DFTOPS_DTYPE_F64 = 4,
    DFTOPS_DTYPE_BOOL = 5,
    DFTOPS_DTYPE_I8 = 6,
    DFTOPS_DTYPE_I16 = 7,
    DFTOPS_DTYPE_I32 = 8,
    DFTOPS_DTYPE_I64 = 9,
    DFTOPS_DTYPE_U8 = 10,
    DFTOPS_DTYPE_U16 = 11,
    DFTOPS_DTYPE_U32 = 12,
    DFTOPS_DTYPE_U64 = 13
};

/* The pointers are valid until the tensor's handle is freed. */
typedef struct {
    dftops_dtype dtype;
    dftops_device device;
    size_t rank;
    const size_t *shape;
    const ptrdiff_t *strides; /* In elements. */
    size_t size_bytes;        /* Of its elements, without any gaps. */
} dftops_tensor_info;

/* A copy of row-major `data`, or zeros for NULL and a size of 0. */
dftops_status dftops_tensor_new(dftops_dtype dtype, size_t rank, const size_t *shape,
                                const void *data, size_t size_bytes, dftops_device device,
                                dftops_tensor **result);

dftops_status dftops_tensor_describe(const dftops_tensor *tensor, dftops_tensor_info *result);

/* Copies its elements, from any device, into exactly `size_bytes` in row-major order. */
dftops_status dftops_tensor_read(const dftops_tensor *tensor, void *data, size_t size_bytes);

/* A copy on `device`, or another handle if it is there already. */
dftops_status dftops_tensor_to(const dftops_tensor *tensor, dftops_device device,
                               dftops_tensor **result);

/* A contiguous tensor's bytes, from `offset_bytes` on, as another type and shape. */
dftops_status dftops_tensor_view(const dftops_tensor *tensor, dftops_dtype dtype, size_t rank,
                                 const size_t *shape, size_t offset_bytes, dftops_tensor **result);

/* Shares its memory, and calls its deleter when done with it, or on failure. Nothing may write to
 * it while dftops reads. On CUDA, work queued on the legacy stream is waited for. */
dftops_status dftops_tensor_from_dlpack(struct DLManagedTensorVersioned *managed,
                                        dftops_tensor **result);

/* Lends its memory, once its device has finished with it. The caller calls the deleter. */
dftops_status dftops_tensor_to_dlpack(const dftops_tensor *tensor,
                                      struct DLManagedTensorVersioned **result);

void dftops_tensor_free(dftops_tensor *tensor);

/* Each names the member of `as` that holds the value. */
enum {
    DFTOPS_VALUE_NONE = 0,
    DFTOPS_VALUE_BOOL = 1,    /* integer */
    DFTOPS_VALUE_INT = 2,     /* integer */
    DFTOPS_VALUE_FLOAT = 3,   /* real */
    DFTOPS_VALUE_STRING = 4,  /* string: `len` bytes of UTF-8. Ours are followed by a NUL. */
    DFTOPS_VALUE_BYTES = 5,   /* bytes: `len` of them */
    DFTOPS_VALUE_SHAPE = 6,   /* shape: `len` integers */
    DFTOPS_VALUE_ARRAY = 7,   /* array: `len` values. Arrays may nest 256 deep. */
    DFTOPS_VALUE_TENSOR = 8,  /* tensor */
    DFTOPS_VALUE_FUNCTION = 9 /* function */
};

/* An argument or a result of a packed function. One that dftops makes owns all that it points to. */
typedef struct dftops_value {
    int32_t kind;
    size_t len;
    union {
        int64_t integer;
        double real;
        const char *string;
        const void *bytes;
        const int64_t *shape;
        const struct dftops_value *array;
        const dftops_tensor *tensor;
        const dftops_function *function;
    } as;
} dftops_value;

/* Makes a value that outlives `value`. Tensors and functions are shared. */
dftops_status dftops_value_copy(const dftops_value *value, dftops_value *result);

/* Frees a value that dftops made, and leaves DFTOPS_VALUE_NONE. */
void dftops_value_free(dftops_value *value);

dftops_status dftops_function_call(const dftops_function *function, const dftops_value *arguments,
                                   size_t count, dftops_value *result);

/* Any thread may call it. `result` starts as DFTOPS_VALUE_NONE. Set it to a number, or to a value
 * that dftops made, as by dftops_value_copy(), which then is no longer yours. To fail, return the
 * status of dftops_fail(), or of another call that failed. */
typedef dftops_status (*dftops_callback)(void *context, const dftops_value *arguments, size_t count,
                                         dftops_value *result);

/* Sets dftops_last_error(), and returns DFTOPS_CALLEE_FAILED. */
dftops_status dftops_fail(const char *message);

/* `free_context`, unless NULL, is called when the function has no more users. */
dftops_status dftops_function_new(dftops_callback callback, void *context,
                                  void (*free_context)(void *context), dftops_function **result);

/* The registry. A name that is taken is an error, unless `replace` is set. */
dftops_status dftops_function_register(const char *name, const dftops_function *function,
                                       int32_t replace);
dftops_status dftops_function_remove(const char *name);
dftops_status dftops_function_get(const char *name, dftops_function **result);
dftops_status dftops_function_names(dftops_value *result); /* An array of strings. */

void dftops_function_free(dftops_function *function);

dftops_status dftops_module_new(dftops_module **result);

/* The system library: the registered functions whose names start with `prefix`, without it. */
dftops_status dftops_module_system(const char *prefix, dftops_module **result);

/* A module file holds kernels and programs, and no native code. */
dftops_status dftops_module_load(const char *path, dftops_module **result);
dftops_status dftops_module_save(const dftops_module *module, const char *path);

/* A shared library of CPU kernels that TVM compiled. They write into tensors that they are passed. */
dftops_status dftops_module_load_tvm(const char *path, dftops_module **result);

/* Adds a function, in the place of whatever had the name. The module cannot then be saved. */
dftops_status dftops_module_add(dftops_module *module, const char *name,
                                const dftops_function *function);

/* Names that `module` lacks are then looked for in `other`, as it is now. */
dftops_status dftops_module_import(dftops_module *module, const dftops_module *other);

/* Its own names, as an array of strings. */
dftops_status dftops_module_names(const dftops_module *module, dftops_value *result);

/* A program is made ready on `device`, and takes its inputs in order. */
dftops_status dftops_module_function(const dftops_module *module, const char *name,
                                     dftops_device device, dftops_function **result);

void dftops_module_free(dftops_module *module);

#ifdef __cplusplus
}
#endif

#endif
