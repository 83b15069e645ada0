// The instructions that steer: each changes where lanes go on, or makes them wait.

#include "warp.hpp"

namespace stand_in::machine {
namespace {

constexpr unsigned INSTRUCTION_BYTES = 16, WARPSYNC_MEETING = 16;

Action nothing(Text&) {
    return [](Warp&) {};
}

Action branch(Text& text) {
    text.ignore({"U", "REL", "NOINC"});
    Operand const condition = text.predicate_or(true);
    unsigned const target = text.label();
    return [=](Warp& warp) {
        for_lanes(warp.active & warp.holds(condition),
                  [&](unsigned at) { warp.next[at] = target; });
    };
}

// The register and the offset count bytes from the next instruction.
Action branch_by_register(Text& text) {
    Operand const distance = text.operand();
    int const offset = text.operand().value;
    return [=](Warp& warp) {
        auto const bytes = warp.read<int32_t>(distance);
        for_lanes(warp.active, [&](unsigned lane) {
            warp.next[lane] += (bytes[lane] + offset) / int(INSTRUCTION_BYTES);
        });
    };
}

// The register counts bytes from the label.
Action return_from_call(Text& text) {
    text.take_one_of({"REL"}), text.take_one_of({"NODEC"});
    Operand const distance = text.operand();
    unsigned const start = text.label();
    return [=](Warp& warp) {
        auto const bytes = warp.bits(distance);
        for_lanes(warp.active, [&](unsigned lane) {
            warp.next[lane] = start + bytes[lane] / INSTRUCTION_BYTES;
        });
    };
}

Action end(Text& text) {
    Operand const condition = text.predicate_or(true);
    return [=](Warp& warp) { warp.alive &= ~(warp.active & warp.holds(condition)); };
}

unsigned take_meeting(Text& text) {
    std::string const name = text.word();
    text.expect(name[0] == 'B');
    return std::stoi(name.substr(1));
}

Action plan_meeting(Text& text) {
    unsigned const meeting = take_meeting(text);
    text.label();
    return [=](Warp& warp) { warp.meetings[meeting].expected = warp.active; };
}

Action leave_meeting(Text& text) {
    unsigned const meeting = take_meeting(text);
    return [=](Warp& warp) { warp.meetings[meeting].expected &= ~warp.active; };
}

Action meet(Text& text) {
    unsigned const meeting = take_meeting(text);
    return [=](Warp& warp) { warp.meetings[meeting].waiting |= warp.active; };
}

Action meet_whole_warp(Text& text) {
    text.take_one_of({"ALL"});
    return [](Warp& warp) {
        warp.meetings[WARPSYNC_MEETING].expected = EVERY_LANE;
        warp.meetings[WARPSYNC_MEETING].waiting |= warp.active;
    };
}

Action barrier(Text& text) {
    text.take_one_of({"SYNC"});
    text.ignore({"DEFER_BLOCKING"});
    text.expect(text.word() == "0x0");
    return [](Warp& warp) { warp.at_barrier |= warp.active; };
}

}  // namespace

Opcodes control_opcodes() {
    return {
        {"NOP", {CONTROL, nothing}},          {"BRA", {CONTROL, branch}},
        {"CALL", {CONTROL, branch}},          {"BRX", {CONTROL, branch_by_register}},
        {"RET", {CONTROL, return_from_call}}, {"EXIT", {CONTROL, end}},
        {"BSSY", {CONTROL, plan_meeting}},    {"BREAK", {CONTROL, leave_meeting}},
        {"BSYNC", {CONTROL, meet}},           {"WARPSYNC", {CONTROL, meet_whole_warp}},
        {"BAR", {CONTROL, barrier}},
    };
}

}  // namespace stand_in::machine
