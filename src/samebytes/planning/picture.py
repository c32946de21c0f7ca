"""Plans as an SVG: time runs to the right, and offsets upwards."""

import os
from collections.abc import Sequence
from html import escape

from samebytes.memory.problem import Buffer
from samebytes.planning.plan import Plan

_WIDTH, _PANEL_HEIGHT = 900, 440
_LEFT, _RIGHT, _TOP, _BOTTOM = 100, 20, 56, 50
_PLOT_WIDTH, _PLOT_HEIGHT = _WIDTH - _LEFT - _RIGHT, _PANEL_HEIGHT - _TOP - _BOTTOM
_LETTER_WIDTH, _LETTER_HEIGHT = 7, 13
_CENTRED = 'text-anchor="middle"'
_PEAK_COLOURS = ["#f4a261", "#f7bb86", "#ee8f4a"]
_OTHER_COLOURS = ["#8ecae6", "#b5dcee", "#6fb6d9", "#a3c4e8"]


def draw_plans(plans: Sequence[Plan]) -> str:
    """An SVG with a panel for each."""
    height = _PANEL_HEIGHT * max(len(plans), 1)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for index, plan in enumerate(plans):
        lines.append(f'<g transform="translate({_LEFT} {_TOP + index * _PANEL_HEIGHT})">')
        lines += [*_Plot(plan).elements(), "</g>"]
    return "\n".join([*lines, "</svg>"]) + "\n"


class _Plot:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        times = [time for buffer in plan.buffers for span in buffer.spans() for time in span]
        self.start, self.end = min(times, default=0), max(times, default=1)
        # A capacity far above the layout would squash it.
        self.shows_capacity = plan.capacity is not None and plan.capacity <= 2 * plan.layout.height
        self.top = max(1, plan.layout.height)
        if self.shows_capacity:
            self.top = max(self.top, plan.capacity or 0)

    def x(self, time: int) -> float:
        return _PLOT_WIDTH * (time - self.start) / (self.end - self.start)

    def y(self, offset: int) -> float:
        return _PLOT_HEIGHT * (1 - offset / self.top)

    def elements(self) -> list[str]:
        plan, peak = self.plan, set(self.plan.layout.peak)
        elements = [
            _text(0, -34, os.path.basename(plan.title), 'font-size="15" font-weight="bold"'),
            _text(0, -16, f"{plan.outcome()}. The orange ones make the peak.", 'fill="#555"'),
            *self.axes(),
        ]
        for row, buffer in enumerate(plan.buffers):
            colours = _PEAK_COLOURS if row in peak else _OTHER_COLOURS
            offset, colour = plan.layout.offsets[row], colours[row % len(colours)]
            for span in buffer.spans():
                elements += self.box(buffer, offset, span, colour)
        if plan.capacity is not None and self.shows_capacity:
            y = self.y(plan.capacity)
            elements.append(
                f'<path d="M0 {y:.1f}H{_PLOT_WIDTH}" stroke="#c1121f" stroke-dasharray="6 4"/>'
            )
            label = f"capacity {plan.capacity:,}"
            elements.append(_text(_PLOT_WIDTH, y - 5, label, 'text-anchor="end" fill="#c1121f"'))
        return elements

    def axes(self) -> list[str]:
        upright = f'{_CENTRED} transform="rotate(-90)"'
        elements = [_text(-_PLOT_HEIGHT / 2, 14 - _LEFT, "offset", upright)]
        elements += [_text(_PLOT_WIDTH / 2, _PLOT_HEIGHT + 38, self.plan.time_label, _CENTRED)]
        for offset in _ticks(0, self.top, [2]):
            y = self.y(offset)
            elements.append(f'<path d="M-4 {y:.1f}H{_PLOT_WIDTH}" stroke="#ddd"/>')
            elements.append(_text(-8, y + 4, f"{offset:,}", 'text-anchor="end"'))
        for time in _ticks(self.start, self.end, [2, 2.5, 2]):
            elements.append(f'<path d="M{self.x(time):.1f} {_PLOT_HEIGHT}v4" stroke="#555"/>')
            elements.append(_text(self.x(time), _PLOT_HEIGHT + 18, str(time), _CENTRED))
        return elements

    def box(self, buffer: Buffer, offset: int, span: tuple[int, int], colour: str) -> list[str]:
        x, y = self.x(span[0]), self.y(offset + buffer.size)
        width, height = self.x(span[1]) - x, self.y(offset) - y
        tip = _plain(f"{buffer.name}: {buffer.size:,} bytes at {offset:,}")
        elements = [
            f'<rect x="{x:.2f}" y="{y:.2f}" width="{width:.2f}" height="{height:.2f}" '
            f'fill="{colour}" stroke="#333" stroke-width=".5"><title>{tip}</title></rect>'
        ]
        if height >= _LETTER_HEIGHT and width >= _LETTER_WIDTH * (len(buffer.name) + 1):
            elements.append(_text(x + width / 2, y + height / 2 + 4, buffer.name, _CENTRED))
        return elements


def _ticks(start: int, end: int, factors: list[float]) -> range:
    """At most nine round numbers. The step grows by `factors` in turn."""
    step, turn = 1, 0
    while end - start > 8 * step:
        step, turn = int(step * factors[turn % len(factors)]), turn + 1
    return range(-(-start // step) * step, end + 1, step)


def _text(x: float, y: float, text: str, style: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{_plain(text)}</text>'


def _plain(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return escape("".join(each if each.isprintable() else "\ufffd" for each in text))
