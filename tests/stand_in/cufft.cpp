// The stand-in for cuFFT, at its least forgiving. It asks for the documented worst work area on
// lengths that are not smooth, trashes that area and C2R's input, and gives NaN for a spectrum that
// is not Hermitian.

#include <cufft.h>

#include <complex>
#include <cstring>
#include <map>
#include <memory>

#include "device.hpp"

using namespace stand_in;

namespace {

using Complex = std::complex<double>;

struct Plan {
    CUcontext context;
    bool allocates = true;
    cufftType type{};
    std::vector<size_t> lengths{};
    size_t batch = 0, work_bytes = 0;
    void* work_area = nullptr;
    CUstream stream = nullptr;
    // As in the real one, planning uploads them on the legacy stream.
    std::shared_ptr<bool> has_tables = std::make_shared<bool>();

    bool is_double() const { return type == CUFFT_D2Z || type == CUFFT_Z2D || type == CUFFT_Z2Z; }
    bool reads_real() const { return type == CUFFT_R2C || type == CUFFT_D2Z; }
    bool writes_real() const { return type == CUFFT_C2R || type == CUFFT_Z2D; }
    size_t scalar_bytes() const { return is_double() ? 8 : 4; }
    size_t width() const { return lengths.back(); }
    size_t bins() const { return reads_real() || writes_real() ? width() / 2 + 1 : width(); }
    size_t rows() const {
        size_t rows = 1;
        for (size_t axis = 0; axis + 1 < lengths.size(); ++axis) rows *= lengths[axis];
        return rows;
    }
    size_t side_bytes(bool is_real) const {
        return batch * rows() * (is_real ? width() : 2 * bins()) * scalar_bytes();
    }
    size_t mirror_row(size_t row) const {
        size_t const height = lengths.size() > 1 ? lengths[lengths.size() - 2] : 1;
        size_t const depth = rows() / height;
        return (depth - row / height) % depth * height + (height - row % height) % height;
    }
};

auto& plans = *new std::map<cufftHandle, std::shared_ptr<Plan>>;

cufftResult call(char const* function, cufftResult failure, std::function<void()> const& body) {
    return entry(function, body) == CUDA_SUCCESS ? CUFFT_SUCCESS : failure;
}

void expect(bool holds, char const* reason) { require(holds, CUDA_ERROR_INVALID_VALUE, reason); }

Plan& plan_of(cufftHandle handle) {
    expect(plans.count(handle), "this is not a live plan");
    expect(plans[handle]->context == current_context(), "the plan is not of the current context");
    return *plans[handle];
}

bool is_smooth(size_t len) {
    for (size_t prime : {2, 3, 5, 7}) {
        while (len % prime == 0) len /= prime;
    }
    return len == 1;
}

// Stockham's passes along one axis, on one prime factor at a time.
void transform_axis(std::vector<Complex>& values, size_t len, size_t stride, int sign) {
    std::vector<Complex> roots(len), next(values.size());
    for (size_t k = 0; k < len; ++k) roots[k] = std::polar(1.0, sign * 2 * M_PI * k / len);
    for (size_t done = 1, prime = 2; done < len; done *= prime, values.swap(next)) {
        while (len / done % prime != 0) ++prime;
        size_t const rest = len / done / prime, inner = rest * stride;
        for (size_t at = 0; at < values.size(); ++at) {
            size_t const slab = at - at % (len * stride), bin = (at - slab) / inner;
            Complex const* terms = &values[slab + bin % done * prime * inner + at % inner];
            next[at] = 0;
            for (size_t j = 0; j < prime; ++j)
                next[at] += terms[j * inner] * roots[j * bin * rest % len];
        }
    }
}

template <class Real>
void transform(Plan const& plan, Real const* in, Real* out, int sign) {
    size_t const rows = plan.rows(), width = plan.width(), bins = plan.bins();
    std::vector<Complex> values(rows * width);
    for (size_t signal = 0; signal < plan.batch; ++signal) {
        auto bin = [&](size_t row, size_t k) {
            return Complex(in[2 * (row * bins + k)], in[2 * (row * bins + k) + 1]);
        };
        bool is_hermitian = true;
        for (size_t at = 0; at < values.size(); ++at) {
            size_t const row = at / width, k = at % width;
            auto mirrored = [&] {
                return std::conj(bin(plan.mirror_row(row), (width - k) % width));
            };
            values[at] = plan.reads_real() ? in[at] : k < bins ? bin(row, k) : mirrored();
            if (plan.writes_real() && 2 * k % width == 0) is_hermitian &= values[at] == mirrored();
        }
        size_t stride = values.size();
        for (size_t len : plan.lengths) transform_axis(values, len, stride /= len, sign);
        for (size_t at = 0; at < values.size(); ++at) {
            if (plan.writes_real() || at % width < bins)
                *out++ = is_hermitian ? values[at].real() : NAN;
            if (!plan.writes_real() && at % width < bins) *out++ = values[at].imag();
        }
        in += plan.reads_real() ? values.size() : 2 * rows * bins;
    }
}

template <class Real>
cufftResult execute(char const* function, cufftHandle handle, cufftType type, void* in, void* out,
                    int sign) {
    return call(function, CUFFT_EXEC_FAILED, [&] {
        Plan const plan = plan_of(handle);
        expect(plan.type == type && (sign == 1 || sign == -1), "the plan is of another type");
        expect(plan.work_area, "the plan has no work area");
        std::pair<char*, size_t> const buffers[] = {
            {static_cast<char*>(in), plan.side_bytes(plan.reads_real())},
            {static_cast<char*>(out), plan.side_bytes(plan.writes_real())},
            {static_cast<char*>(plan.work_area), plan.work_bytes},
        };
        for (auto const& buffer : buffers) {
            auto const [start, size] = buffer;
            check_memory(plan.context, start, size);
            expect(uintptr_t(start) % (2 * sizeof(Real)) == 0, "not aligned to a complex number");
            for (auto const* other = buffers; other != &buffer; ++other) {
                expect(start >= other->first + other->second || other->first >= start + size,
                       "the buffers overlap");
            }
        }
        enqueue(plan.stream, [=, alive = std::weak_ptr(plans[handle])] {
            require(!alive.expired(), CUDA_ERROR_ILLEGAL_ADDRESS,
                    "a plan is destroyed before it runs");
            tick(plan.context, "cufft");
            require(*plan.has_tables, CUDA_ERROR_ILLEGAL_ADDRESS, "a plan runs before its upload");
            transform(plan, static_cast<Real*>(in), static_cast<Real*>(out), sign);
            std::memset(plan.work_area, 0xff, plan.work_bytes);
            if (plan.writes_real()) std::memset(in, 0xff, plan.side_bytes(false));
        });
        count("cufft runs");
    });
}

}  // namespace

cufftResult cufftGetVersion(int* version) {
    *version = CUFFT_VERSION;
    return CUFFT_SUCCESS;
}

cufftResult cufftCreate(cufftHandle* handle) {
    return call(__func__, CUFFT_ALLOC_FAILED, [&] {
        static cufftHandle latest = 0;
        auto plan = std::make_shared<Plan>(Plan{current_context()});
        plans[*handle = ++latest] = plan;
        count("live objects");
    });
}

cufftResult cufftDestroy(cufftHandle handle) {
    return call(__func__, CUFFT_INVALID_PLAN, [&] {
        check_unsafe_call();
        plan_of(handle);
        plans.erase(handle);
        count("live objects", -1);
    });
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int allocates) {
    return call(__func__, CUFFT_INVALID_PLAN, [&] { plan_of(handle).allocates = allocates; });
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
    return call(__func__, CUFFT_INVALID_PLAN, [&] { plan_of(handle).stream = stream; });
}

cufftResult cufftSetWorkArea(cufftHandle handle, void* start) {
    return call(__func__, CUFFT_INVALID_PLAN, [&] { plan_of(handle).work_area = start; });
}

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* lengths,
                                long long* inembed, long long, long long, long long* onembed,
                                long long, long long, cufftType type, long long batch,
                                size_t* work_bytes) {
    return call(__func__, CUFFT_INVALID_SIZE, [&] {
        Plan& plan = plan_of(handle);
        check_unsafe_call();
        expect(!thread_is_capturing(), "planning during a capture, which can crash cuFFT");
        expect(!plan.allocates, "the plan would allocate its own work area");
        expect(plan.batch == 0, "the plan is made already");
        expect(!inembed && !onembed, "the stand-in takes dense data only");
        expect(rank >= 1 && rank <= 3 && batch >= 1, "a rank or a batch out of range");
        bool are_smooth = true;
        for (int axis = 0; axis < rank; ++axis) {
            expect(lengths[axis] > 1, "a length below 2, on which cuFFT is not documented");
            are_smooth &= is_smooth(lengths[axis]);
        }
        plan.type = type, plan.batch = batch, plan.lengths.assign(lengths, lengths + rank);
        size_t const worst_bytes = 8 * batch * plan.rows() * plan.width() * 2 * plan.scalar_bytes();
        *work_bytes = plan.work_bytes = are_smooth ? plan.side_bytes(false) : worst_bytes;
        enqueue(nullptr, [has_tables = plan.has_tables] { *has_tables = true; });
        count("allocations");
    });
}

cufftResult cufftExecR2C(cufftHandle plan, cufftReal* in, cufftComplex* out) {
    return execute<float>(__func__, plan, CUFFT_R2C, in, out, CUFFT_FORWARD);
}
cufftResult cufftExecC2R(cufftHandle plan, cufftComplex* in, cufftReal* out) {
    return execute<float>(__func__, plan, CUFFT_C2R, in, out, CUFFT_INVERSE);
}
cufftResult cufftExecC2C(cufftHandle plan, cufftComplex* in, cufftComplex* out, int sign) {
    return execute<float>(__func__, plan, CUFFT_C2C, in, out, sign);
}
cufftResult cufftExecD2Z(cufftHandle plan, cufftDoubleReal* in, cufftDoubleComplex* out) {
    return execute<double>(__func__, plan, CUFFT_D2Z, in, out, CUFFT_FORWARD);
}
cufftResult cufftExecZ2D(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleReal* out) {
    return execute<double>(__func__, plan, CUFFT_Z2D, in, out, CUFFT_INVERSE);
}
cufftResult cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex* in, cufftDoubleComplex* out,
                         int sign) {
    return execute<double>(__func__, plan, CUFFT_Z2Z, in, out, sign);
}
