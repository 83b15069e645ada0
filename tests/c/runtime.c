/* The runtime's part of dftops.h: its codes, who owns what, and the way of errors. */

#include "check.h"

static const dftops_device CPU = {DFTOPS_CPU, 0};

static void tensors(void) {
    static const size_t SIZES[] = {0, 2, 2, 4, 8, 1, 1, 2, 4, 8, 1, 2, 4, 8};
    dftops_tensor *tensor, *view, *moved;
    dftops_tensor_info info;
    for (dftops_dtype dtype = DFTOPS_DTYPE_F16; dtype <= DFTOPS_DTYPE_U64; dtype++) {
        CHECK(!dftops_tensor_new(dtype, 2, (size_t[]){2, 3}, NULL, 0, CPU, &tensor));
        CHECK(!dftops_tensor_describe(tensor, &info));
        CHECK(info.dtype == dtype && info.size_bytes == 6 * SIZES[dtype]);
        CHECK(info.rank == 2 && info.shape[1] == 3 && info.strides[0] == 3);
        dftops_tensor_free(tensor);
    }

    int16_t numbers[] = {1, 2, 3, 4}, got[2];
    CHECK(!dftops_tensor_new(DFTOPS_DTYPE_I16, 1, (size_t[]){4}, numbers, 8, CPU, &tensor));
    CHECK(!dftops_tensor_view(tensor, DFTOPS_DTYPE_U8, 1, (size_t[]){4}, 2, &view));
    dftops_tensor_free(tensor);
    CHECK(!dftops_tensor_to(view, (dftops_device){DFTOPS_CUDA, 0}, &moved));
    CHECK(!dftops_tensor_describe(moved, &info) && info.device.kind == DFTOPS_CUDA);
    CHECK(!dftops_device_wait(info.device));
    CHECK(!dftops_tensor_read(moved, got, sizeof got) && got[0] == 2 && got[1] == 3);
    REFUSES(dftops_tensor_read(view, got, 3), "4 uint8 takes 4 bytes");
    REFUSES(dftops_tensor_new(0, 0, NULL, NULL, 0, CPU, &tensor), "1 to 13");
    REFUSES(dftops_tensor_new(DFTOPS_DTYPE_F32, 0, NULL, NULL, 4, CPU, &tensor), "data is NULL");
    REFUSES(dftops_tensor_describe(view, NULL), "result is NULL");
    CHECK(dftops_tensor_to(view, (dftops_device){DFTOPS_CUDA, 9}, &tensor) == DFTOPS_DEVICE_ERROR);
    dftops_tensor_free(moved);

    struct DLManagedTensorVersioned *managed;
    CHECK(!dftops_tensor_to_dlpack(view, &managed));
    dftops_tensor_free(view);
    CHECK(!dftops_tensor_from_dlpack(managed, &tensor));
    CHECK(!dftops_tensor_read(tensor, got, sizeof got) && got[1] == 3);
    dftops_tensor_free(tensor);
}

/* Gives its arguments back as an array. */
static dftops_status gather(void *context, const dftops_value *arguments, size_t count,
                            dftops_value *result) {
    (void)context;
    if (count == 0) return dftops_fail("nothing to gather");
    return dftops_value_copy(&(dftops_value){DFTOPS_VALUE_ARRAY, count, {.array = arguments}}, result);
}

/* Calls its argument with none. */
static dftops_status forward(void *context, const dftops_value *arguments, size_t count,
                             dftops_value *result) {
    (void)context, (void)count;
    return dftops_function_call(arguments[0].as.function, NULL, 0, result);
}

static void count_frees(void *frees) { ++*(int *)frees; }

static void functions(void) {
    int frees = 0;
    dftops_function *gatherer, *forwarder;
    dftops_value result;
    CHECK(!dftops_function_new(gather, &frees, count_frees, &gatherer));
    dftops_value given[] = {
        {DFTOPS_VALUE_FUNCTION, 0, {.function = gatherer}},
        {DFTOPS_VALUE_NONE, 0, {0}},
        {DFTOPS_VALUE_BOOL, 0, {.integer = 1}},
        {DFTOPS_VALUE_INT, 0, {.integer = -7}},
        {DFTOPS_VALUE_FLOAT, 0, {.real = 0.5}},
        {DFTOPS_VALUE_STRING, 2, {.string = "abc"}},
        {DFTOPS_VALUE_BYTES, 0, {.bytes = NULL}},
        {DFTOPS_VALUE_SHAPE, 2, {.shape = (int64_t[]){4, 5}}},
    };
    CHECK(!dftops_function_call(gatherer, given, 8, &result) && result.len == 8);
    const dftops_value *got = result.as.array;
    for (size_t i = 0; i < 8; i++) CHECK(got[i].kind == given[i].kind && got[i].len == given[i].len);
    CHECK(got[3].as.integer == -7 && got[4].as.real == 0.5 && got[7].as.shape[1] == 5);
    CHECK(!strcmp(got[5].as.string, "ab"));
    dftops_value_free(&result);
    CHECK(result.kind == DFTOPS_VALUE_NONE);

    CHECK(!dftops_function_new(forward, NULL, NULL, &forwarder));
    CHECK(dftops_function_call(forwarder, given, 1, &result) == DFTOPS_CALLEE_FAILED);
    CHECK(!strcmp(dftops_last_error(), "nothing to gather"));
    REFUSES(dftops_function_call(forwarder, &(dftops_value){99, 0, {0}}, 1, &result), "no kind");
    dftops_value endless = {DFTOPS_VALUE_ARRAY, 1, {.array = &endless}};
    REFUSES(dftops_function_call(forwarder, &endless, 1, &result), "may nest");
    REFUSES(dftops_value_copy(&endless, &result), "may nest");
    dftops_function_free(forwarder);

    CHECK(!dftops_function_register("a.gather", gatherer, 0));
    REFUSES(dftops_function_register("a.gather", gatherer, 0), "registered already");
    dftops_function_free(gatherer);
    CHECK(!dftops_function_names(&result) && !strcmp(result.as.array[0].as.string, "a.gather"));
    dftops_value_free(&result);
    CHECK(frees == 0 && !dftops_function_remove("a.gather") && frees == 1);
    CHECK(dftops_function_get("a.gather", &gatherer) == DFTOPS_NOT_FOUND);
}

static void modules(void) {
    const char *copy = "target/c-module.dftops";
    dftops_module *stored, *own;
    dftops_function *function;
    dftops_tensor *input;
    dftops_value result;
    CHECK(!dftops_module_load("tests/fixtures/module-1.dftops", &stored));
    CHECK(!dftops_module_new(&own) && !dftops_module_import(own, stored));
    dftops_module_free(stored);
    CHECK(!dftops_module_save(own, copy) && !dftops_module_load(copy, &stored));
    CHECK(!dftops_module_function(stored, "log_abs", CPU, &function));
    dftops_module_free(stored);

    double number = -4;
    CHECK(!dftops_tensor_new(DFTOPS_DTYPE_F64, 0, NULL, &number, sizeof number, CPU, &input));
    CHECK(!dftops_function_call(function, &(dftops_value){DFTOPS_VALUE_TENSOR, 0, {.tensor = input}},
                                1, &result));
    CHECK(!dftops_tensor_read(result.as.tensor, &number, sizeof number) && near(number, log(3)));
    dftops_value_free(&result);
    dftops_tensor_free(input);

    CHECK(!dftops_module_add(own, "mine", function) && !dftops_module_names(own, &result));
    CHECK(result.len == 1 && !strcmp(result.as.array[0].as.string, "mine"));
    dftops_value_free(&result);
    dftops_function_free(function);
    REFUSES(dftops_module_save(own, copy), "\"mine\" is native code");
    dftops_module_free(own);
    REFUSES(dftops_module_load_tvm(copy, &stored), "no TVM library");
    CHECK(dftops_module_load("no such file", &stored) == DFTOPS_FILE_ERROR);
}

int main(void) {
    tensors();
    functions();
    modules();
    return report();
}
