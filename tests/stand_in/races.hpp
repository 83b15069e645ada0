// The checks on a block's shared memory. A race is found whatever the order of the threads: two of
// them touch a word between the same two barriers, and one of them writes.

#pragma once

#include "device.hpp"

namespace stand_in {

constexpr size_t MAX_SHARED_BYTES = 256 << 10;

class Races {
public:
    void begin_block(size_t shared_bytes) { size_bytes = shared_bytes, first_interval = ++now; }
    void pass_barrier() { ++now; }

    // Throws a Refusal for a fault.
    void touch(unsigned thread, size_t offset, size_t size, bool is_write) {
        require(offset <= size_bytes && size <= size_bytes - offset, CUDA_ERROR_ILLEGAL_ADDRESS,
                "an access outside the block's shared memory");
        for (size_t at = offset; at < offset + size; at += WORD_BYTES) {
            Word& word = words[at / WORD_BYTES];
            bool const was_written = word.write_interval == now && word.writer != thread;
            bool const was_read = word.read_interval == now && word.reader != thread;
            require(!was_written && !(is_write && was_read), CUDA_ERROR_LAUNCH_FAILED,
                    "a race in shared memory: a barrier is missing");
            if (is_write) {
                word.write_interval = now, word.writer = thread;
            } else {
                require(word.write_interval >= first_interval, CUDA_ERROR_LAUNCH_FAILED,
                        "a read of shared memory that is not yet written, or a barrier is missing");
                word.read_interval = now, word.reader = was_read ? SEVERAL : thread;
            }
        }
    }

private:
    static constexpr size_t WORD_BYTES = 4;
    static constexpr unsigned SEVERAL = ~0u;

    // The latest touches of a word. An interval is the time between two barriers.
    struct Word {
        uint64_t write_interval, read_interval;
        unsigned writer, reader;
    };

    Word words[MAX_SHARED_BYTES / WORD_BYTES];
    size_t size_bytes;
    uint64_t now, first_interval;
};

// One block runs at a time, under the driver's lock.
inline Races races;

}  // namespace stand_in
