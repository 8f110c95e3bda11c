"""Checks hand-written AscendC: builds a program for the CPU, runs it and judges each launch."""

from collections.abc import Sequence

from bcast.sim.handwritten.advice import Advice
from bcast.sim.handwritten.build import ProgramSources, build_program
from bcast.sim.handwritten.records import LaunchReader
from bcast.sim.handwritten.rules import hardware_rules, judge_launch
from bcast.sim.handwritten.running import running_program
from bcast.sim.handwritten.verdict import ProgramVerdict
from bcast.targets.model import Target

__all__ = ["ProgramSources", "ProgramVerdict", "check_program"]


def check_program(
    sources: ProgramSources,
    target: Target,
    arguments: Sequence[str] = (),
    auto_sync: bool = True,
    output: int | None = None,
) -> ProgramVerdict:
    """Builds and runs the user's program, and returns the verdict on it.

    The program's standard output goes to the file descriptor `output`, or else to our own.
    """
    program = build_program(sources, target)
    verdict, advice = ProgramVerdict(target.name, auto_sync), Advice(auto_sync)
    reader = LaunchReader(hardware_rules(target, auto_sync))
    with running_program(program, arguments, output) as run:
        for launch in reader.launches(run.records):
            verdict.add_launch(launch, judge_launch(launch, auto_sync))
            if verdict.has_passed:
                advice.add_launch(launch)
    verdict.add_ending(run.status, reader.host_faults, run.last_call)
    if verdict.has_passed:
        verdict.add_advice(advice.findings())
    return verdict
