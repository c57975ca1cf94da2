"""The results of the comparison, as a Markdown table and a chart."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

import matplotlib

from jobs import Job
from measure import Cost, Timing, duration

FIRST_GOAL, NEXT_GOAL = 1, 2
START_GOAL_SECONDS, IDLE_GOAL_BYTES = 2.5, 350 << 20

EARLY_HEADER = f"""\
| Job | First call ({FIRST_GOAL}x) | Calls 2 to 4 ({NEXT_GOAL}x) | First | Its CPU | 2 to 4 | Their CPU |
|---|--:|--:|--:|--:|--:|--:|"""
WARM_HEADER = """\
| Job | Ratio | Goal | Warm | Server CPU | Client CPU | Memory, MB |
|---|--:|--:|--:|--:|--:|--:|"""


@dataclass(frozen=True)
class Comparison:
    """One job in one regime. `goal` is the least ratio."""

    job: Job
    goal: float
    ours: Cost
    theirs: Cost

    @property
    def ratio(self) -> float:
        if self.job.metric == "cpu":
            return self.theirs.cpu_seconds / self.ours.cpu_seconds
        return self.theirs.seconds / self.ours.seconds

    @property
    def is_met(self) -> bool:
        limit = self.job.limit_seconds
        return self.ours.seconds <= limit if limit else self.ratio >= self.goal

    def cells(self) -> list[str]:
        return [
            _pair(self.ours.seconds, self.theirs.seconds),
            _pair(self.ours.cpu_seconds, self.theirs.cpu_seconds),
        ]


def early(job: Job, ours: list[Cost], theirs: list[Cost]) -> tuple[Comparison, Comparison]:
    """The first call, and the median of those after it. A goal is never above that of a warm server."""

    def middle(costs: list[Cost]) -> Cost:
        return Cost(median(cost.seconds for cost in costs), median(cost.cpu_seconds for cost in costs))

    return (
        Comparison(job, FIRST_GOAL, ours[0], theirs[0]),
        Comparison(job, min(NEXT_GOAL, job.goal), middle(ours[1:]), middle(theirs[1:])),
    )


def warm(job: Job, ours: Timing, theirs: Timing) -> Comparison:
    return Comparison(
        job, job.goal, Cost(ours.seconds, ours.cpu_seconds), Cost(theirs.seconds, theirs.cpu_seconds)
    )


def early_row(first: Comparison, following: Comparison, with_goal: bool) -> str:
    ratios = [f"{each.ratio:.2f}x" + _mark(each.is_met or not with_goal) for each in (first, following)]
    return _row(_name(first.job), *ratios, *first.cells(), *following.cells())


def warm_row(result: Comparison, ours: Timing, theirs: Timing, with_goal: bool) -> str:
    limit = result.job.limit_seconds
    goal = (duration(limit) if limit else f"{result.goal:g}x") + _mark(result.is_met)
    return _row(
        _name(result.job),
        f"{result.ratio:.2f}x",
        goal if with_goal else "",
        *result.cells(),
        _pair(ours.client_seconds, theirs.client_seconds),
        f"{ours.memory_bytes >> 20} / {theirs.memory_bytes >> 20}",
    )


def start_table(
    first: Cost, again: Cost, idle_seconds: float, idle_cpu_seconds: float, idle_bytes: int
) -> str:
    in_time = _mark(again.seconds <= START_GOAL_SECONDS)
    return "\n".join(
        [
            "| `serve`, with PostgreSQL | Result | CPU | Goal |\n|---|--:|--:|--:|",
            _row("Start on a new data folder", duration(first.seconds), duration(first.cpu_seconds), ""),
            _row(
                "Start",
                duration(again.seconds),
                duration(again.cpu_seconds),
                f"{START_GOAL_SECONDS} s{in_time}",
            ),
            _row(
                f"After {idle_seconds:.0f} s without a call",
                f"{idle_bytes >> 20} MB",
                duration(idle_cpu_seconds),
                f"{IDLE_GOAL_BYTES >> 20} MB" + _mark(idle_bytes <= IDLE_GOAL_BYTES),
            ),
        ]
    )


def _name(job: Job) -> str:
    return job.name + (" (CPU)" if job.metric == "cpu" else "")


def _pair(ours: float, theirs: float) -> str:
    return f"{duration(ours)} / {duration(theirs)}"


def _mark(is_met: bool) -> str:
    return "" if is_met else " **missed**"


def _row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def draw(regimes: dict[str, list[Comparison]], path: Path) -> None:
    """A panel for each regime, side by side."""
    matplotlib.use("svg")
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "font.size": 9})
    height = 1.1 + 0.24 * max(map(len, regimes.values()))
    figure, panels = pyplot.subplots(
        ncols=len(regimes),
        sharex=True,
        sharey=True,
        squeeze=False,
        figsize=(10, height),
        layout="constrained",
    )
    for axes, (title, results) in zip(panels[0], regimes.items(), strict=True):
        colors = ["#2f7d6d" if result.is_met else "#d08a3c" for result in results]
        bars = axes.barh(
            [_name(r.job) for r in results], [r.ratio - 1 for r in results], left=1, color=colors
        )
        axes.bar_label(bars, [f"{result.ratio:.1f}x" for result in results], padding=3)
        goals = [result for result in results if not result.job.limit_seconds]
        axes.scatter(
            [r.goal for r in goals], [_name(r.job) for r in goals], marker="|", color="black", zorder=3
        )
        axes.set(xscale="log", title=title)
        axes.xaxis.set_major_formatter("{x:g}x")
        axes.margins(x=0.2, y=0.01)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0][0].invert_yaxis()
    figure.supxlabel("Times faster than rerun server. A tick is the goal; orange misses it.", fontsize=9)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
