// Copies between any view of a tensor and a dense array: those around cuFFT, and the overlap-add
// that ends an inverse STFT. And the product of two views.
//
// One build serves every shape, so these ship as PTX: run scripts/generate after an edit.
// cuda/src/staging.rs mirrors the structs, and crates/core/src/view.rs explains views.

#include "storage.cuh"

constexpr int MAX_RANK = 10;
constexpr int THREADS = 256;

enum DType { F16, BF16, F32, F64 };

// What a tensor holds of each value.
enum Holds { REAL_PART, BOTH_PARTS, MAGNITUDE, POWER };

// Of `len` elements, the tensor holds the first `head` and then the last `tail`, rolled by `roll`.
// The stride counts numbers.
struct Axis {
    Index len, head, tail, roll, stride;
};

// With a window, axis 0 is the place in a frame, and axis 1 is the frame.
struct Frames {
    void const* window;
    Index window_stride, window_start, window_len;
    Index hop_len, pad_len, samples;
    int window_dtype, reflects;
};

struct Strided {
    void* data;
    double factors[2];
    double zero;  // added to what is written: +0 makes a zero positive, and -0 changes nothing
    Axis axes[MAX_RANK];  // from the innermost
    Frames frames;
    Index imaginary;  // how far an imaginary part lies after its real part
    int rank, dtype, holds;
};

// `dense` holds `count` elements of the whole array, from number `first`.
struct CopyArguments {
    Strided tensor;
    void* dense;
    Index first, count;
    int dense_is_complex, multiplies;
};

// `dense` holds `frame_count` frames for each signal, and the signals hold `count` samples in all.
struct OverlapArguments {
    Strided signals;
    Frames frames;
    void const* dense;
    Index count, frame_count, frame_len;
    double relative_floor, least_normal;
    int divides_by_envelope;
};

struct ProductArguments {
    Strided left, right, output;
    Index count;
};

struct HermitianArguments {
    void* spectra;
    Index signals, lengths[3];
};

template <class Real>
DEVICE Real load(void const* data, Index at, int dtype) {
    switch (dtype) {
        case F16: return float(static_cast<Half const*>(data)[at]);
        case BF16: return float(static_cast<BFloat const*>(data)[at]);
        case F32: return static_cast<float const*>(data)[at];
        default: return Real(static_cast<double const*>(data)[at]);
    }
}

template <class Real>
DEVICE void store(void* data, Index at, int dtype, Real value) {
    switch (dtype) {
        case F16: static_cast<Half*>(data)[at] = Half(float(value)); break;
        case BF16: static_cast<BFloat*>(data)[at] = BFloat(float(value)); break;
        case F32: static_cast<float*>(data)[at] = float(value); break;
        default: static_cast<double*>(data)[at] = value;
    }
}

// Finds element `flat` of the whole array. False if the tensor does not hold it.
DEVICE bool locate(Strided const& tensor, Index flat, Index& offset, Index& place_in_window) {
    Frames const& frames = tensor.frames;
    Index position = -frames.pad_len;
    bool is_held = true;
    offset = 0;
#pragma unroll 1
    for (int a = 0; a < tensor.rank; ++a) {
        Axis const& axis = tensor.axes[a];
        Index index = flat;
        if (a + 1 < tensor.rank) {
            flat /= axis.len;
            index -= flat * axis.len;
        }
        if (a == 0) place_in_window = index - frames.window_start;
        if (a < 2 && frames.window_len > 0) {
            position += index * (a == 0 ? 1 : frames.hop_len);
            continue;
        }
        if (index >= axis.head) {
            index -= axis.len - axis.tail - axis.head;
            is_held &= index >= axis.head;
        }
        index += axis.roll;
        if (index >= axis.head + axis.tail) index -= axis.head + axis.tail;
        offset += index * axis.stride;
    }
    if (frames.window_len == 0) return is_held;

    if (frames.reflects && position < 0) position = -position;
    if (frames.reflects && position >= frames.samples)
        position = 2 * (frames.samples - 1) - position;
    offset += position * tensor.axes[0].stride;
    return position >= 0 && position < frames.samples && place_in_window >= 0 &&
           place_in_window < frames.window_len;
}

template <class Real>
DEVICE Pair<Real> read_strided(Strided const& tensor, Index flat) {
    Index offset, place;
    if (!locate(tensor, flat, offset, place)) return {0, 0};
    Pair<Real> value = {load<Real>(tensor.data, offset, tensor.dtype), 0};
    if (tensor.holds == BOTH_PARTS)
        value.im = load<Real>(tensor.data, offset + tensor.imaginary, tensor.dtype);
    value = {value.re * Real(tensor.factors[0]), value.im * Real(tensor.factors[1])};
    Frames const& frames = tensor.frames;
    if (frames.window_len > 0) {
        value.re *= load<Real>(frames.window, place * frames.window_stride, frames.window_dtype);
    }
    return value;
}

template <class Real>
DEVICE void write_strided(Strided const& tensor, Index flat, Pair<Real> value) {
    Index offset, place;
    if (!locate(tensor, flat, offset, place)) return;
    Real re = value.re * Real(tensor.factors[0]) + Real(tensor.zero);
    Real const im = value.im * Real(tensor.factors[1]) + Real(tensor.zero);
    if (tensor.holds >= MAGNITUDE) re = re * re + im * im;
    if (tensor.holds == MAGNITUDE) re = sqrt(re);
    store(tensor.data, offset, tensor.dtype, re);
    if (tensor.holds == BOTH_PARTS) store(tensor.data, offset + tensor.imaginary, tensor.dtype, im);
}

// Calls body(i) for each i below `count`, whatever the size of the grid.
template <class Body>
DEVICE void for_each(Index count, Body body) {
    Index const threads = Index(gridDim.x) * blockDim.x;
#pragma unroll 1
    for (Index i = Index(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += threads) body(i);
}

template <class Real>
DEVICE void gather(CopyArguments const& arguments) {
    auto* pairs = static_cast<Pair<Real>*>(arguments.dense);
    for_each(arguments.count, [&](Index i) {
        Pair<Real> const value = read_strided<Real>(arguments.tensor, arguments.first + i);
        if (arguments.dense_is_complex) {
            pairs[i] = arguments.multiplies ? value * pairs[i] : value;
        } else {
            static_cast<Real*>(arguments.dense)[i] = value.re;
        }
    });
}

// A null dense side reads as zeros.
template <class Real>
DEVICE void scatter(CopyArguments const& arguments) {
    for_each(arguments.count, [&](Index i) {
        Pair<Real> value{};
        if (arguments.dense != nullptr && arguments.dense_is_complex) {
            value = static_cast<Pair<Real>*>(arguments.dense)[i];
        } else if (arguments.dense != nullptr) {
            value.re = static_cast<Real*>(arguments.dense)[i];
        }
        write_strided(arguments.tensor, arguments.first + i, value);
    });
}

template <class Real>
DEVICE Real larger(Real a, Real b) {
    return a > b ? a : b;
}

// The size of the window's largest finite weight. The whole block finds it together.
template <class Real>
DEVICE Real window_peak(Frames const& frames) {
    extern __shared__ double shared_memory[];
    Real* const peaks = reinterpret_cast<Real*>(shared_memory);
    Real peak = 0;
#pragma unroll 1
    for (Index tap = threadIdx.x; tap < frames.window_len; tap += THREADS) {
        Real const weight =
            load<Real>(frames.window, tap * frames.window_stride, frames.window_dtype);
        bool const is_finite = weight - weight == 0;
        if (is_finite) peak = larger(peak, larger(weight, -weight));
    }
    peaks[threadIdx.x] = peak;
    __syncthreads();
#pragma unroll 1
    for (unsigned half = THREADS / 2; half > 0; half /= 2) {
        if (threadIdx.x < half)
            peaks[threadIdx.x] = larger(peaks[threadIdx.x], peaks[threadIdx.x + half]);
        __syncthreads();
    }
    return peaks[0];
}

// Each sample is the sum of the windowed frames that cover it. The envelope is that of the
// squared windows. To keep those in range, `shrink` brings the window's peak to about 1.
template <class Real>
DEVICE void overlap_add(OverlapArguments const& arguments) {
    Frames const& frames = arguments.frames;
    Real shrink = 1, envelope_floor = 0;
    if (arguments.divides_by_envelope) {
        Real const peak = window_peak<Real>(frames), least = Real(arguments.least_normal);
        shrink = larger(1 / larger(peak, least), least);
        envelope_floor = Real(arguments.relative_floor) * ((peak * shrink) * (peak * shrink));
    }
    for_each(arguments.count, [&](Index i) {
        Index const first_frame = i / frames.samples * arguments.frame_count;
        Index const position = i % frames.samples + frames.pad_len;
        Index const latest = position / frames.hop_len;
        Real sum = 0, envelope = 0;
#pragma unroll 1
        for (Index frame = latest < arguments.frame_count ? latest : arguments.frame_count - 1;
             frame >= 0; --frame) {
            Index const place = position - frame * frames.hop_len,
                        in_window = place - frames.window_start;
            if (in_window >= frames.window_len) break;
            if (in_window < 0) continue;
            Real const weight = shrink * load<Real>(frames.window, in_window * frames.window_stride,
                                                    frames.window_dtype);
            sum +=
                weight * static_cast<Real const*>(
                             arguments.dense)[(first_frame + frame) * arguments.frame_len + place];
            envelope += weight * weight;
        }
        if (arguments.divides_by_envelope)
            sum = envelope <= envelope_floor ? 0 : sum / envelope * shrink;
        write_strided<Real>(arguments.signals, i, {sum, 0});
    });
}

template <class Real>
DEVICE void multiply(ProductArguments const& arguments) {
    for_each(arguments.count, [&](Index i) {
        Pair<Real> const left = read_strided<Real>(arguments.left, i);
        write_strided(arguments.output, i, left * read_strided<Real>(arguments.right, i));
    });
}

// Gives cuFFT a spectrum that a real signal has, with the answer that NumPy gives for this one.
// Bin 0, and bin n / 2 of an even n, become (X[k] + conj(X[-k])) / 2, with k over the other axes.
template <class Real>
DEVICE void make_hermitian(HermitianArguments const& arguments) {
    Index const depth = arguments.lengths[0], height = arguments.lengths[1];
    Index const width = arguments.lengths[2], bins = width / 2 + 1;
    auto* spectra = static_cast<Pair<Real>*>(arguments.spectra);
    for_each(arguments.signals * depth * height, [&](Index row) {
        Index const y = row % height, z = row / height % depth;
        Index const mirror = row + (z ? depth - 2 * z : 0) * height + (y ? height - 2 * y : 0);
        if (mirror < row) return;  // the thread of the earlier row does both
#pragma unroll 1
        for (Index bin = 0; bin < bins; bin += width % 2 ? bins : bins - 1) {
            Pair<Real> const a = spectra[row * bins + bin], b = spectra[mirror * bins + bin];
            Real const re = a.re / 2 + b.re / 2, im = mirror == row ? 0 : a.im / 2 - b.im / 2;
            spectra[mirror * bins + bin] = {re, -im};
            spectra[row * bins + bin] = {re, im};
        }
    });
}

// A grid constant can be indexed at run time without a copy for each thread.
#define KERNEL(name, body, Arguments)                                              \
    extern "C" __global__ void name(__grid_constant__ Arguments const arguments) { \
        body(arguments);                                                           \
    }

KERNEL(gather_f32, gather<float>, CopyArguments)
KERNEL(gather_f64, gather<double>, CopyArguments)
KERNEL(scatter_f32, scatter<float>, CopyArguments)
KERNEL(scatter_f64, scatter<double>, CopyArguments)
KERNEL(overlap_add_f32, overlap_add<float>, OverlapArguments)
KERNEL(overlap_add_f64, overlap_add<double>, OverlapArguments)
KERNEL(multiply_f32, multiply<float>, ProductArguments)
KERNEL(multiply_f64, multiply<double>, ProductArguments)
KERNEL(make_hermitian_f32, make_hermitian<float>, HermitianArguments)
KERNEL(make_hermitian_f64, make_hermitian<double>, HermitianArguments)
