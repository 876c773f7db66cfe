"""One plot for every curve: axis titles, legend, values on hover, a draggable line."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import (  # before pyqtgraph, which prefers PyQt6
    QEvent,
    QObject,
    QPointF,
    QRectF,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QTransform
from PySide6.QtWidgets import QSizePolicy, QStackedLayout, QToolTip, QWidget

import pyqtgraph as pg  # isort: skip
from pyqtgraph.graphicsItems.ScatterPlotItem import Symbols  # isort: skip

from fieldlab.figures.charts import Chart, Series, Subplot
from fieldlab.figures.palette import MARKERS
from fieldlab_app.theme import FONT_PIXELS, SMALL_PIXELS, mixed, theme
from fieldlab_app.widgets.basics import box, column, label, on_change, rich
from fieldlab_app.widgets.canvas import Canvas, Numbers

MOST_LEGEND_ENTRIES = 20


class Legend(Canvas):
    """A legend above the plot, where it hides no data. pyqtgraph's own cannot wrap."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[tuple[str, str, str, str]] = []  # name, colour, style and marker
        self.setFixedHeight(0)

    def _spots(self) -> list[tuple[int, int]]:
        x = 2
        y = 0
        spots = []
        for name, _, style, _ in self.entries:
            width = round(self.fontMetrics().horizontalAdvance(name) * SMALL_PIXELS / FONT_PIXELS)
            width += theme.px(23 if style == "cloud" else 30)
            x, y = (2, y + theme.px(16)) if x + width > self.width() + 6 and x > 2 else (x, y)
            spots.append((x, y))
            x += width
        return spots

    def fit(self) -> None:
        self.setFixedHeight(
            min(self._spots()[-1][1] + theme.px(16), theme.px(80)) if self.entries else 0
        )
        self.update()

    def resizeEvent(self, event: Any) -> None:
        self.fit()

    def draw(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for (name, colour, style, marker), (x, y) in zip(self.entries, self._spots(), strict=True):
            middle = y + theme.px(8)
            swatch = theme.px(10 if style == "cloud" else 15)
            if style in ("dots", "cloud"):
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor(theme.colour(colour)))
                place = QTransform().translate(x + swatch / 2, middle)
                place.scale(theme.px(10), theme.px(10))
                painter.drawPath(place.map(Symbols[MARKERS[marker].pyqtgraph]))
            else:
                painter.setPen(_pen(colour, style))
                painter.drawLine(x, middle, x + swatch, middle)
            self.write(
                painter,
                QRectF(x + swatch + 4, y, 400, theme.px(16)),
                name,
                Qt.AlignmentFlag.AlignVCenter,
            )


def _pen(colour: str, style: str, weight: float = 1) -> Any:
    is_thin = style in ("thin", "segments")
    width = max(1, theme.plot_pen // 2) if is_thin else theme.plot_pen
    ink = QColor(theme.colour(colour))
    ink.setAlphaF(min(1, weight) ** 0.5)  # a line cannot be thinner than a pixel, only fainter
    return pg.mkPen(
        ink,
        width=max(1, round(width * weight)),
        style=Qt.PenStyle.DotLine if style == "dashed" else Qt.PenStyle.SolidLine,
    )


class Plot(QWidget):
    """A plot of a chart. With a `handle` of "x" or "y", a line can be dragged along that axis."""

    dragged = Signal(float)
    clicked = Signal(float, float)

    def __init__(
        self,
        x_title: str,
        y_title: str,
        placeholder: str,
        right_title: str = "",
        handle: str = "",
        ticks: str = "xy",
    ) -> None:
        super().__init__()
        self.chart = Chart(x_title, y_title, ())
        self.series: Sequence[Series] = ()  # those of the chart that have points
        self.titles = {"bottom": x_title, "left": y_title, "right": right_title}
        self.held = False
        self.foot: list[QWidget] = []  # shown under the plot
        self._pressed = QPointF()
        self._ticks = ticks
        self._handle_axis = handle
        self._items = list[Any]()
        self._extras = list[Any]()
        self._drawn: list[tuple[Any, Any]] = []
        self.placeholder = label(placeholder, "muted", wrap=True)
        self.placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(self.placeholder)
        self.setMinimumSize(90, 60)

    @cached_property
    def view(self) -> Any:
        """Return pyqtgraph's widget. It is built late, since that takes a frame."""
        view = pg.PlotWidget(background=theme.card, enableMenu=False)
        view.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        view.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        view.viewport().installEventFilter(self)
        self._plot = view.getPlotItem()
        self._legend = Legend()
        handle = self._handle_axis
        self._plot.hideButtons()
        self._plot.vb.setMouseEnabled(False, False)
        self._plot.vb.disableAutoRange()
        self._plot.layout.setContentsMargins(0, 4, 1 if self.titles["right"] else 8, 0)
        font = self.font()
        font.setPixelSize(theme.px(SMALL_PIXELS))
        for side, title in self.titles.items():
            if title:
                axis = self._plot.getAxis(side)
                numbered = ("x" if side == "bottom" else "y") in self._ticks
                if side == "right":
                    axis.unlinkFromView()
                axis.setPen(theme.line)
                axis.setTextPen(theme.muted)
                axis.enableAutoSIPrefix(False)
                axis.setStyle(
                    tickFont=font,
                    maxTickLevel=0,
                    tickLength=3 * numbered,
                    showValues=numbered,
                    hideOverlappingLabels=False,
                )
                axis.setTickDensity(1.3 if side != "bottom" else 1)
                self._label(side)
                (axis.setHeight if side == "bottom" else axis.setWidth)(
                    theme.px((36 if side == "bottom" else 46) if numbered else 19)
                )
        self._line = pg.InfiniteLine(
            angle=90 if handle == "x" else 0, pen=pg.mkPen(theme.accent, width=theme.plot_pen)
        )
        self._dot = pg.ScatterPlotItem(
            size=theme.px(11), brush=theme.accent, pen=pg.mkPen(theme.card, width=1.5)
        )
        for item in (self._line, self._dot) if handle else ():
            item.setZValue(10)
            self._plot.addItem(item, ignoreBounds=True)
            view.setCursor(
                Qt.CursorShape.SplitHCursor if handle == "x" else Qt.CursorShape.SplitVCursor
            )

        self._pages.addWidget(box(column(self._legend, (view, 1), *self.foot, spacing=0)))
        return view

    def set_title(self, side: str, title: str) -> None:
        if title != self.titles[side]:
            self.titles[side] = title
            if self._pages.count() > 1:
                self._label(side)

    def _label(self, side: str) -> None:
        size = {"font-size": f"{theme.px(SMALL_PIXELS)}px"}
        self._plot.setLabel(side, escape(self.titles[side]), color=theme.muted, **size)

    def set_ticks(self, ticks: Mapping[float, str]) -> None:
        """Set the ticks along x. With none, the plot chooses its own."""
        self.view.getPlotItem().getAxis("bottom").setTicks([list(ticks.items())] if ticks else None)

    def show_series(
        self,
        series: Sequence[Series],
        x_range: tuple[float, float] | None = None,
        y_range: tuple[float, float] | None = None,
        marks: Sequence[tuple[float, str]] = (),
        shade: tuple[float, float] | None = None,
    ) -> None:
        """Show these series under the titles that the plot has now."""
        x_title, y_title, right_title = self.titles.values()
        self.show_chart(
            Chart(
                x_title, y_title, series, right_title, x_range, y_range, marks, shade, self._ticks
            )
        )

    def show_chart(self, chart: Chart) -> None:
        self.chart = chart
        self.set_title("bottom", chart.x_title)
        self.set_title("left", chart.y_title)
        self.set_title("right", chart.right_title)
        self.series = series = [s for s in chart.series if np.size(s.x)]
        self._pages.setCurrentWidget(self.view.parentWidget() if series else self.placeholder)
        if not series:
            return
        self._plot.vb.invertY(chart.downwards)
        low, high = chart.y_range or _span(
            [
                np.add(s.y, k * np.asarray(0 if s.spread is None else s.spread))
                for s in series
                if not s.right
                for k in (-1, 1)
            ]
        )
        self._plot.vb.setRange(
            xRange=chart.x_range or _span([s.x for s in series], 0.02),
            yRange=(low, high),
            padding=0,
        )
        top = 1.08 * max([1e-3, *(float(np.max(s.y)) for s in series if s.right)])
        if "y" in self._ticks:
            self._plot.getAxis("left").setWidth(_axis_width(high - low))
        if self.titles["right"]:  # drawn to the left axis's scale, with numbers of its own
            self._plot.getAxis("right").setRange(0, top)
            self._plot.getAxis("right").setWidth(_axis_width(top))
        for extra in self._extras:
            self._plot.removeItem(extra)
        self._extras = self._decorations(chart.marks, chart.shade)
        while len(self._items) < len(series):
            self._items.append(self._plot.plot())
        self._drawn = []
        for item, s in zip(self._items, series, strict=False):
            x = np.asarray(s.x, float)
            y = np.asarray(s.y, float)
            self._drawn.append((x, y := low + (high - low) * y / top if s.right else y))
            dotted = s.style in ("dots", "marked", "cloud") or len(x) == 1
            item.setData(
                x,
                y,
                pen=None if s.style in ("dots", "cloud") else _pen(s.colour, s.style, s.weight),
                connect="pairs" if s.style == "segments" else "finite",
                antialias=s.style != "segments",
                symbol=MARKERS[s.marker].pyqtgraph if dotted else None,
                symbolSize=theme.px(6 if s.style == "cloud" else 7),
                symbolBrush=theme.colour(s.colour),
                symbolPen=None,
            )
            if s.spread is not None:
                self._extras.append(
                    pg.ErrorBarItem(
                        x=x, y=y, height=2 * np.asarray(s.spread), pen=_pen(s.colour, "line")
                    )
                )
        for index, item in enumerate(self._items):
            item.setVisible(index < len(series))
        for extra in self._extras:
            self._plot.addItem(extra, ignoreBounds=True)
        named = {s.name: (s.name, s.colour, s.style, s.marker) for s in series if s.name}
        entries = list(named.values())[:MOST_LEGEND_ENTRIES]
        if entries != self._legend.entries:
            self._legend.entries = entries
            self._legend.fit()

    def _decorations(
        self, marks: Sequence[tuple[float, str]], shade: tuple[float, float] | None
    ) -> list[Any]:
        font = self.font()
        made = []
        font.setPixelSize(theme.px(SMALL_PIXELS))
        for number, (x, text) in enumerate(marks):
            options = {
                "position": 0.62 - 0.17 * (number % 3),
                "color": theme.muted,
                "fill": theme.card,
            }
            made.append(
                pg.InfiniteLine(
                    x,
                    pen=pg.mkPen(theme.muted, style=Qt.PenStyle.DashLine),
                    label=text,
                    labelOpts=options,
                )
            )
            made[-1].label.setFont(font)
        if shade:
            made.append(
                pg.LinearRegionItem(
                    shade,
                    movable=False,
                    brush=mixed(theme.line, theme.card, 0.6),
                    pen=pg.mkPen(None),
                )
            )
            made[-1].setZValue(-10)
        return made

    @on_change
    def set_handle(self, value: float, dot: tuple[float, float] | None = None) -> None:
        """Place the line that can be dragged. Call this after `show_series`."""
        self._line.setValue(value)
        self._dot.setData(pos=[dot] if dot else [])

    def point_of(self, x: float, y: float) -> QPointF:
        """Return where a point of the data lies, in the view's pixels."""
        return QPointF(self.view.mapFromScene(self._plot.vb.mapViewToScene(QPointF(x, y))))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # A filter is given the mouse even while the plot is disabled.
        if not (isinstance(event, QMouseEvent) and self.series and self.isEnabled()):
            return False
        at = self._plot.vb.mapSceneToView(self.view.mapToScene(event.position().toPoint()))
        self.held = bool(event.buttons() & Qt.MouseButton.LeftButton)
        if event.type() == QEvent.Type.MouseButtonPress:
            self._pressed = event.position()
        released = event.type() == QEvent.Type.MouseButtonRelease
        if released and (event.position() - self._pressed).manhattanLength() <= 4:
            self.clicked.emit(at.x(), at.y())
        if self.held and self._handle_axis:
            self.dragged.emit(at.x() if self._handle_axis == "x" else at.y())
        elif event.type() == QEvent.Type.MouseMove:
            QToolTip.showText(
                event.globalPosition().toPoint(), rich(self.value_near(at)), self.view
            )
        return True

    def value_near(self, at: QPointF) -> str:
        width, height = self._plot.vb.viewPixelSize()
        distances = [
            np.nan_to_num(np.hypot((x - at.x()) / width, (y - at.y()) / height), nan=1e9)
            for x, y in self._drawn
        ]
        which = int(np.argmin([d.min() for d in distances]))
        s = self.series[which]
        i = int(distances[which].argmin())
        if distances[which][i] > 40:
            return ""
        y_title = self.titles["right" if s.right else "left"]
        return (
            f"{s.name}\n{self.titles['bottom']}: {self.x_text(np.asarray(s.x)[i])}\n{y_title}: "
            f"{np.asarray(s.y)[i]:.4g}"
        ).strip()

    def x_text(self, x: float) -> str:
        return f"{x:.4g}"

    def panels(self) -> list[Subplot]:
        return [self.chart] if self.series else []

    def numbers(self) -> Numbers:
        return [
            {
                "series": s.name,
                self.titles["bottom"]: x,
                self.titles["right" if s.right else "left"]: y,
            }
            | ({} if s.spread is None else {"sd": np.asarray(s.spread)[i]})
            for s in self.series
            for i, (x, y) in enumerate(
                zip(np.asarray(s.x).tolist(), np.asarray(s.y).tolist(), strict=True)
            )
        ]


def _axis_width(span: float) -> int:
    """Return the width that an axis's numbers need. pyqtgraph drops those that do not fit."""
    decimals = min(max(0, 1 - math.floor(math.log10(span + 1e-12) + 0.3)), 5)
    return theme.px(46 + 8 * max(decimals - 1, 0))


def _span(arrays: Sequence[ArrayLike], padding: float = 0.08) -> tuple[float, float]:
    values = np.concatenate([np.ravel(a) for a in arrays] or [np.arange(2)]).astype(float)
    low = float(np.nanmin(values))
    high = float(np.nanmax(values))
    margin = max(padding * (high - low), 0.01 * abs(high)) or 0.5
    return low - margin, high + margin
