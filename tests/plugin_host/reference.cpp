#include "reference.hpp"

#include <algorithm>
#include <cfloat>
#include <complex>
#include <numeric>
#include <utility>

namespace {

using Complex = std::complex<double>;

struct Tensor {
    explicit Tensor(Shape shape) : shape(shape), values(volume(shape)) {}
    Tensor(Shape const& held, Numbers const& numbers, bool is_complex)
        : Tensor(Shape(held.begin(), held.end() - is_complex)) {
        for (size_t at = 0; at < values.size(); ++at)
            values[at] = is_complex ? Complex(numbers[2 * at], numbers[2 * at + 1]) : numbers[at];
    }

    Numbers numbers(bool is_complex, double factor = 1) const {
        Numbers parts;
        for (Complex value : values) {
            parts.push_back(value.real() * factor);
            if (is_complex) parts.push_back(value.imag() * factor);
        }
        return parts;
    }

    // Element `flat` of this tensor, once it is broadcast to `whole`.
    Complex spread(size_t flat, Shape const& whole) const {
        size_t at = 0, stride = 1;
        for (size_t back = 1; back <= shape.size(); ++back) {
            int64_t const own = shape.end()[-back], len = whole.end()[-back];
            at += flat % len % own * stride, flat /= len, stride *= own;
        }
        return values[at];
    }

    Shape shape;
    std::vector<Complex> values;
};

// The first `out_len` sums of a transform of length `n` along one axis.
Tensor sum_along(Tensor const& input, size_t axis, int64_t n, int64_t out_len, int sign,
                 bool is_onesided_input) {
    Shape shape = input.shape;
    int64_t const in_len = std::exchange(shape[axis], out_len);
    size_t const inner = volume({shape.begin() + axis + 1, shape.end()});
    std::vector<Complex> roots;
    for (int64_t k = 0; k < n; ++k) roots.push_back(std::polar(1.0, sign * 2 * M_PI * k / n));
    Tensor sums(shape);
    for (size_t at = 0; at < sums.values.size(); ++at) {
        size_t const k = at / inner % out_len,
                     first = at / inner / out_len * in_len * inner + at % inner;
        for (int64_t j = 0; j < std::min(in_len, is_onesided_input ? n / 2 + 1 : n); ++j) {
            double const weight = is_onesided_input && j != 0 && 2 * j != n ? 2 : 1;
            sums.values[at] += weight * input.values[first + j * inner] * roots[j * k % n];
        }
    }
    return sums;
}

Tensor product(Tensor const& left, Tensor const& right, bool conjugates) {
    bool const is_left_longer = left.shape.size() > right.shape.size();
    Shape shape = (is_left_longer ? left : right).shape;
    Shape const& other = (is_left_longer ? right : left).shape;
    std::transform(other.rbegin(), other.rend(), shape.rbegin(), shape.rbegin(),
                   [](int64_t a, int64_t b) { return a == 1 ? b : a; });
    Tensor products(shape);
    for (size_t at = 0; at < products.values.size(); ++at) {
        Complex const factor = right.spread(at, shape);
        products.values[at] = left.spread(at, shape) * (conjugates ? std::conj(factor) : factor);
    }
    return products;
}

struct Node {
    int32_t integer(char const* name, int32_t fallback = 0, size_t index = 0) const {
        return fields.count(name) ? fields.at(name).at<int32_t>(index) : fallback;
    }

    // A length whose attribute is `code`.
    int64_t length(int32_t code, int64_t fallback) {
        return code < 0 ? shapes.lengths.at(lengths_taken++) : code > 0 ? code : fallback;
    }

    // Each transformed axis, with its length.
    std::vector<std::pair<size_t, int64_t>> axes(Shape const& input, bool is_onesided_input) {
        std::vector<std::pair<size_t, int64_t>> axes;
        for (int32_t at = 0, count = fields.at("axes").length; at < count; ++at) {
            size_t const axis = (input.size() + integer("axes", 0, at)) % input.size();
            int64_t const even = std::max<int64_t>(2 * input[axis] - 2, 0);
            axes.emplace_back(axis,
                              length(integer("lengths", 0, at),
                                     is_onesided_input && at + 1 == count ? even : input[axis]));
        }
        return axes;
    }

    double factor(double samples, bool is_inverse) const {
        Value const norm = fields.count("norm") ? fields.at("norm") : "backward";
        double const power = norm == "ortho" ? 0.5 : is_inverse == (norm == "backward");
        double const scale = fields.count("scale") ? fields.at("scale").at<float>(0) : 1;
        return scale / std::pow(std::max(samples, 1.0), power);
    }

    Numbers fft() {
        bool const is_inverse = integer("inverse"), is_real = integer("real_input"),
                   is_onesided = integer("onesided");
        Tensor tensor(shapes.inputs[0], inputs[0], !is_real);
        auto const all = axes(tensor.shape, is_onesided && !is_real);
        double samples = 1;
        for (auto const& [axis, n] : all) {
            bool const is_halved = is_onesided && axis == all.back().first;
            tensor = sum_along(tensor, axis, n, is_halved && is_real ? n / 2 + 1 : n,
                               is_inverse ? 1 : -1, is_halved && !is_real);
            samples *= n;
        }
        return tensor.numbers(is_real || !is_onesided, factor(samples, is_inverse));
    }

    Numbers filter() {
        Shape const& shape = shapes.inputs[0];
        Tensor tensor(shape, inputs[0], false);
        auto const all = axes(shape, false);
        for (auto const& [axis, n] : all)
            tensor =
                sum_along(tensor, axis, n, axis == all.back().first ? n / 2 + 1 : n, -1, false);
        tensor = product(tensor, Tensor(shapes.inputs[1], inputs[1], true), false);
        double samples = 1;
        for (auto const& [axis, n] : all) {
            tensor =
                sum_along(tensor, axis, n, std::min(n, shape[axis]), 1, axis == all.back().first);
            samples *= n;
        }
        return tensor.numbers(false, factor(samples, true));
    }

    // Calls visit(place in the frames, place in the signals, weight) wherever a window meets a
    // signal.
    template <class Visit>
    void for_each_overlap(Shape const& frames, int64_t samples, Visit visit) const {
        int64_t const n = frames.back(), count = frames.end()[-2], width = inputs[1].size();
        for (int64_t at = 0; at < int64_t(volume(frames)); ++at) {
            int64_t const sample =
                at / n % count * integer("hop_length") + at % n - integer("pad_length");
            int64_t const in_window = at % n - (n - width) / 2;
            if (sample >= 0 && sample < samples && in_window >= 0 && in_window < width)
                visit(at, at / n / count * samples + sample, inputs[1][in_window]);
        }
    }

    Numbers stft() {
        Shape shape = shapes.inputs[0];
        int64_t const n = integer("frame_length"), samples = shape.back();
        shape.back() = (samples + 2 * integer("pad_length") - n) / integer("hop_length") + 1;
        shape.push_back(n);
        Tensor frames(shape);
        for_each_overlap(shape, samples, [&](int64_t place, int64_t sample, double weight) {
            frames.values[place] = inputs[0][sample] * weight;
        });
        return sum_along(frames, shape.size() - 1, n, n / 2 + 1, -1, false)
            .numbers(true, factor(n, false));
    }

    Numbers istft() {
        int64_t const n = integer("frame_length");
        Tensor const spectrum(shapes.inputs[0], inputs[0], true);
        Tensor const frames = sum_along(spectrum, spectrum.shape.size() - 1, n, n, 1, true);
        Shape shape(frames.shape.begin(), frames.shape.end() - 1);
        int64_t const covered = (shape.back() - 1) * integer("hop_length") + n;
        shape.back() = length(integer("length"), covered - 2 * integer("pad_length"));
        Numbers sums(volume(shape)), envelope(sums);
        for_each_overlap(frames.shape, shape.back(),
                         [&](int64_t place, int64_t sample, double weight) {
                             sums[sample] += frames.values[place].real() * weight * factor(n, true);
                             envelope[sample] += weight * weight;
                         });
        double least_weight = 0;  // TensorRT has no float64, so the arithmetic is in float32.
        for (double weight : inputs[1])
            least_weight = std::max(least_weight, FLT_EPSILON * std::abs(weight));
        for (size_t at = 0; at < sums.size() && integer("envelope", 1); ++at)
            sums[at] = envelope[at] <= least_weight * least_weight ? 0 : sums[at] / envelope[at];
        return sums;
    }

    Values fields;
    Shapes const& shapes;
    std::vector<Numbers> const& inputs;
    size_t lengths_taken = 0;
};

}  // namespace

size_t volume(Shape const& shape) {
    return std::accumulate(shape.begin(), shape.end(), size_t(1), std::multiplies());
}

Numbers reference(std::string const& op, Values const& fields, Shapes const& shapes,
                  std::vector<Numbers> const& inputs) {
    Node node{fields, shapes, inputs};
    if (op == "Rfft" || op == "Irfft") {
        std::vector<int32_t> axes(node.integer("signal_ndim", 1));
        std::iota(axes.begin(), axes.end(), -int32_t(axes.size()));
        node.fields = {{"axes", axes},
                       {"inverse", int32_t(op == "Irfft")},
                       {"real_input", int32_t(op == "Rfft")},
                       {"onesided", 1},
                       {"norm", node.integer("normalized") ? "ortho" : "backward"}};
    } else if (op == "ComplexMul" || op == "ComplexMulConj") {
        Tensor const left(shapes.inputs[0], inputs[0], true),
            right(shapes.inputs[1], inputs[1], true);
        return product(left, right, op == "ComplexMulConj").numbers(true);
    }
    if (op == "Stft") return node.stft();
    if (op == "Istft") return node.istft();
    return op == "SpectralFilter" ? node.filter() : node.fft();
}
