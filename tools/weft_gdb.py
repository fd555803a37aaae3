"""gdb commands for weft's goroutines, on a live process or a core file.

    (gdb) source weft_gdb.py
    (gdb) info goroutines
    (gdb) goroutine 7 bt

A core file's registers cannot be set. So a suspended goroutine is shown by telling gdb, through an unwinder, that it
called the current thread's innermost frame; a frame filter then hides that frame.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import gdb
import gdb.unwinder

WORD = 8
HELD = 1  # the context of a goroutine that a thread is running

# The words of a context, as base/cpu/context_*.S lay them out. The stack pointer follows them.
X86_64 = ["r12", "r13", "r14", "r15", "rbx", "rbp", "pc"]
AARCH64 = [""] * 8 + [f"x{n}" for n in range(19, 31)] + ["pc", ""]

Registers = dict[str, int]


def runtime_variable(name: str) -> gdb.Value:
    """A variable in an anonymous namespace of weft's."""
    if (symbol := gdb.lookup_static_symbol(name)) is not None:
        return symbol.value()
    raise gdb.GdbError(f"weft's debug information is missing (no {name}): build weft with -g")


def atomic(value: gdb.Value, kind: str) -> gdb.Value:
    """What an atomic holds, whichever standard library made it."""
    return value.address.reinterpret_cast(gdb.lookup_type(kind).pointer()).dereference()


def words_of(enumerator: gdb.Value) -> str:
    """weft::rt::WaitReason::kChanSend is "chan send"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(enumerator).rpartition("::k")[2]).lower()


@dataclass
class Goroutine:
    record: gdb.Value

    @property
    def number(self) -> int:
        return int(self.record["id"])

    @property
    def status(self) -> str:
        return words_of(atomic(self.record["status"], "weft::rt::Status"))

    @property
    def state(self) -> str:
        if self.status not in ("waiting", "leaked"):
            return self.status
        reason = words_of(atomic(self.record["reason"], "weft::rt::WaitReason"))
        return f"{reason} (leaked)" if self.status == "leaked" else reason

    @property
    def context(self) -> int:
        return int(atomic(self.record["context"], "unsigned long"))

    def thread(self) -> gdb.InferiorThread | None:
        """The thread that is on its stack, if any."""
        if self.context != HELD or self.status not in ("running", "syscall"):
            return None
        tid = int(atomic(self.record["machine"]["thread"], "int"))
        return next((thread for thread in gdb.selected_inferior().threads() if thread.ptid[1] == tid), None)

    def registers(self) -> Registers:
        if self.context in (0, HELD):
            why = "has not run yet" if self.context == 0 else "is in the middle of a switch or a scan"
            raise gdb.GdbError(f"goroutine {self.number} {why}")
        header = runtime_variable("weft::base::(anonymous namespace)::context_header_size")
        start = self.context + int(header)
        names = AARCH64 if "aarch64" in gdb.selected_inferior().architecture().name() else X86_64
        words = gdb.Value(start).cast(gdb.lookup_type("unsigned long").pointer())
        return {name: int(words[i]) for i, name in enumerate(names) if name} | {"sp": start + len(names) * WORD}


def goroutines() -> Iterator[Goroutine]:
    if not gdb.selected_inferior().threads():
        raise gdb.GdbError("there is no process or core file")
    source = runtime_variable("weft::rt::(anonymous namespace)::record_slabs")
    kind = gdb.lookup_type("weft::rt::Goroutine")
    records = source["range_"]["base"].cast(kind.pointer())
    for index in range(int(atomic(source["used_"], "unsigned long")) // kind.sizeof):
        goroutine = Goroutine(records[index])
        if goroutine.status not in ("dead", "newborn"):
            yield goroutine


@dataclass
class FrameId:
    sp: gdb.Value
    pc: gdb.Value


class Splice:
    """An unwinder and a frame filter. While `caller` is set, it is the caller of the innermost frame."""

    def __init__(self) -> None:
        self.name = "weft"
        self.enabled = True
        self.priority = 100
        self.caller: Registers | None = None
        self.top = 0  # the stack pointer of the innermost frame
        self.hidden = 0  # that frame, and those inlined into it

    def __call__(self, frame: gdb.PendingFrame) -> gdb.UnwindInfo | None:
        if self.caller is None or int(frame.read_register("sp")) != self.top:
            return None

        def value(name: str, number: int) -> gdb.Value:
            return gdb.Value(number).cast(frame.read_register(name).type)

        # gdb takes a caller whose stack is below its callee's for corrupt.
        info = frame.create_unwind_info(FrameId(value("sp", self.caller["sp"] - WORD), frame.read_register("pc")))
        for name, number in self.caller.items():
            info.add_saved_register(name, value(name, number))
        return info

    def filter(self, frames: Iterator[Any]) -> Iterator[Any]:
        return (frame for frame in frames if frame.inferior_frame().level() >= self.hidden)


splice = Splice()
frame_filters: dict[str, Splice] = gdb.frame_filters  # type: ignore[attr-defined]  # missing from the stubs


def frames_from(frame: gdb.Frame | None) -> Iterator[gdb.Frame]:
    while frame is not None:
        yield frame
        frame = frame.older()


@contextmanager
def visiting(goroutine: Goroutine) -> Iterator[gdb.Frame]:
    """Selects the goroutine's innermost frame, and afterwards what was selected before."""
    thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        if (runner := goroutine.thread()) is not None:
            runner.switch()
        else:
            own = frames_from(gdb.newest_frame())
            splice.hidden = next(frame.level() for frame in own if frame.type() != gdb.INLINE_FRAME) + 1
            splice.top = int(gdb.newest_frame().read_register("sp"))
            splice.caller = goroutine.registers()
            frame_filters["weft"] = splice
            gdb.invalidate_cached_frames()
        innermost = next(frame for frame in frames_from(gdb.newest_frame()) if frame.level() == splice.hidden)
        innermost.select()
        yield innermost
    finally:
        splice.caller, splice.hidden = None, 0
        frame_filters.pop("weft", None)
        gdb.invalidate_cached_frames()
        thread.switch()
        next(frame for frame in frames_from(gdb.newest_frame()) if frame.level() == level).select()


def is_users(frame: gdb.Frame) -> bool:
    table = frame.find_sal().symtab
    return not (
        table is None
        or re.search(r"^/usr/include/|include/weft/", table.fullname())
        or re.search(r"/lib(c|gcc_s|stdc\+\+)\.so", gdb.solib_name(int(frame.pc())) or "")
        or re.match(r"weft(::|_)", frame.name() or "")
    )


def whereabouts(goroutine: Goroutine) -> str:
    """Its innermost frame that is neither weft's nor the system's."""
    try:
        with visiting(goroutine) as innermost:
            frame = next(filter(is_users, frames_from(innermost)), innermost)
            place = frame.find_sal()
            return f"{frame.name()} at {place.symtab.filename}:{place.line}" if place.symtab else f"{frame.name()}"
    except (gdb.GdbError, gdb.error) as error:
        return f"({error})"


class InfoGoroutines(gdb.Command):
    """List weft's goroutines: number, state and the program's innermost frame. A * marks those on a thread."""

    def __init__(self) -> None:
        super().__init__("info goroutines", gdb.COMMAND_STATUS, gdb.COMPLETE_NONE)

    def invoke(self, argument: str, from_tty: bool) -> None:
        for goroutine in sorted(goroutines(), key=lambda goroutine: goroutine.number):
            mark = "*" if goroutine.thread() is not None else " "
            owner = " (runtime)" if goroutine.record["is_system"] else ""
            gdb.write(f"{mark} {goroutine.number:<6} {goroutine.state + owner:<24} {whereabouts(goroutine)}\n")


class GoroutineCommand(gdb.Command):
    """Run a command on a goroutine's stack: goroutine NUMBER COMMAND.

    For example: goroutine 7 bt, or goroutine 7 frame apply level 5 info locals."""

    def __init__(self) -> None:
        super().__init__("goroutine", gdb.COMMAND_STACK, gdb.COMPLETE_NONE)

    def invoke(self, argument: str, from_tty: bool) -> None:
        parts = re.fullmatch(r"\s*(\d+)\s+(\S.*)", argument)
        if parts is None:
            raise gdb.GdbError("usage: goroutine NUMBER COMMAND, such as: goroutine 7 bt")
        goroutine = next((each for each in goroutines() if each.number == int(parts[1])), None)
        if goroutine is None:
            raise gdb.GdbError(f"there is no goroutine {parts[1]}: see info goroutines")
        with visiting(goroutine):
            try:
                gdb.execute(parts[2], from_tty)
            except gdb.error as error:
                raise gdb.GdbError(str(error)) from error


gdb.unwinder.register_unwinder(None, splice, replace=True)  # type: ignore[arg-type]  # gdb wants no base class
InfoGoroutines()
GoroutineCommand()
