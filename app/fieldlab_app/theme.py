"""Colours, type and line weights: light, dark, and larger for a projector."""

from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QPalette
from PySide6.QtWidgets import QApplication

# Each role's colour in the light theme and in the dark one.
COLOURS = {
    "window": ("#eef0f4", "#15171c"),
    "card": ("#ffffff", "#23262e"),
    "field": ("#ffffff", "#181a20"),
    "well": ("#f7f7f7", "#15171c"),  # that of a weight of zero, on which filters lie
    "line": ("#d5dae2", "#3a3f4b"),
    "text": ("#1c2430", "#e8ebf0"),
    "muted": ("#5b6675", "#9da6b5"),
    "accent": ("#2563d9", "#5b9bff"),
    "notice": ("#fff1d6", "#4a3a14"),
}
SMALL_PIXELS = 12  # no type is smaller
FONT_PIXELS = 13


@dataclass
class Theme:
    dark: bool = False
    presenting: bool = False
    grey_filters: bool = False

    def __getattr__(self, role: str) -> str:
        if role not in COLOURS:
            raise AttributeError(role)
        return COLOURS[role][self.dark]

    def colour(self, colour: str) -> str:
        """Return the Qt colour for a colour's code, or for the name of a role."""
        return colour if colour.startswith("#") else str(getattr(self, colour))

    @property
    def colour_map(self) -> str:
        return "grey" if self.grey_filters else "dark" if self.dark else "light"

    @property
    def pen(self) -> int:
        return 4 if self.presenting else 2

    @property
    def plot_pen(self) -> int:
        """Return a pen for pyqtgraph, which counts the screen's own pixels whatever its scaling."""
        return round(self.pen * QGuiApplication.primaryScreen().devicePixelRatio())

    def px(self, pixels: float) -> int:
        return round(pixels * (1.35 if self.presenting else 1))


theme = Theme()


def system_is_dark() -> bool:
    return QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark


def icon(name: str, colour: str | None = None) -> QIcon:
    import qtawesome

    made: QIcon = qtawesome.icon(
        f"mdi6.{name}", color=colour or theme.text, color_disabled=theme.line
    )
    return made


def mixed(a: str, b: str, share: float) -> QColor:
    """Return a colour that is `share` of `a`, and for the rest `b`."""
    first: Any = QColor(a).getRgb()
    second: Any = QColor(b).getRgb()
    return QColor(*(round(share * x + (1 - share) * y) for x, y in zip(first, second, strict=True)))


def apply_theme(app: QApplication) -> None:
    t = theme
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.card), QColor(theme.window))
    for colour, roles in (
        (t.field, (role.Base,)),
        (t.card, (role.Button, role.AlternateBase, role.ToolTipBase)),
        (t.text, (role.Text, role.WindowText, role.ButtonText, role.ToolTipText)),
        (t.muted, (role.PlaceholderText,)),
        (t.accent, (role.Highlight, role.Link, role.Accent)),
        (t.card, (role.HighlightedText,)),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    faded = mixed(t.muted, t.card, 0.6)
    for each in (role.Text, role.WindowText, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, faded)
    font = app.font()
    font.setPixelSize(t.px(FONT_PIXELS))
    app.setStyleSheet("")
    app.setStyle("Fusion")
    app.setPalette(palette)
    app.setFont(font)
    tint = mixed(t.accent, t.card, 0.15).name()
    handle = t.px(18)
    overhang = (handle - 6) // 2
    app.setStyleSheet(f"""
        QFrame[look=card] {{ background: {t.card}; border-radius: 8px; }}
        QFrame[look=notice] {{ background: {t.notice}; border: 1px solid {t.line};
            border-radius: 6px; }}
        QFrame[look=menu] {{ background: {t.card}; border: 1px solid {t.muted};
            border-radius: 8px; }}
        QLabel[look=title] {{ font-weight: 600; }}
        QLabel[look=muted] {{ color: {t.muted}; font-size: {t.px(12)}px; }}
        QLabel[look=headline] {{ font-size: {t.px(21)}px; font-weight: 600; }}
        QLabel[look=sentence] {{ font-size: {t.px(16)}px; }}
        QLabel[changed=true] {{ color: {t.accent}; font-weight: 600; }}
        QPushButton, QToolButton {{ background: {t.card}; border: 1px solid {t.line};
            border-radius: 6px; padding: 4px 9px; }}
        QPushButton:hover, QToolButton:hover {{ background: {tint}; }}
        QPushButton:focus, QToolButton:focus {{ border-color: {t.accent}; }}
        QPushButton:checked {{ background: {tint}; border-color: {t.accent}; }}
        QPushButton[look=primary] {{ background: {t.accent}; border-color: {t.accent}; color:
            {t.card}; font-weight: 600; }}
        QPushButton[look=primary]:focus {{ border-color: {t.text}; }}
        QPushButton[look=primary]:disabled {{ background: {t.line}; border-color: {t.line};
            color: {t.muted}; }}
        QPushButton[look=flat], QToolButton {{ background: transparent; border-color:
            transparent; padding: 2px 4px; }}
        QToolButton::menu-indicator {{ image: none; }}
        QPushButton[look=choice] {{ text-align: left; }}
        QTabBar {{ qproperty-drawBase: 0; }}
        QTabBar::tab {{ padding: 3px 7px; color: {t.muted}; border-bottom: 2px solid transparent; }}
        QTabBar::tab:selected {{ color: {t.text}; border-color: {t.accent}; }}
        QTabBar::tab:disabled:!selected {{ color: {t.line}; }}
        QTabBar::tab:focus {{ background: {tint}; }}
        QTabBar#workspaces::tab {{ padding: 6px 12px; font-size: {t.px(15)}px; font-weight: 600; }}
        QSlider {{ min-height: {handle + 4}px; }}
        QSlider::groove {{ height: 6px; background: {t.line}; border-radius: 3px; }}
        QSlider::sub-page {{ background: {t.accent}; border-radius: 3px; }}
        QSlider::handle {{ background: {t.accent}; width: {handle}px;
            margin: -{overhang}px 0; border-radius: {handle // 2 - 1}px; }}
        QSlider::handle:focus {{ background: {mixed(t.accent, t.text, 0.6).name()}; }}
        QSlider::handle:disabled, QSlider::sub-page:disabled {{ background: {t.line}; }}
        QSplitter::handle {{ background: transparent; }}
        QSplitter::handle:hover {{ background: {t.line}; }}
        QScrollArea, QScrollArea > QWidget > QWidget {{ background: transparent; border: none; }}
        QScrollBar {{ background: transparent; border: none; }}
        QScrollBar:vertical {{ width: 9px; }}
        QScrollBar:horizontal {{ height: 9px; }}
        QScrollBar::handle {{ background: {t.line}; border-radius: 4px; min-height: 24px;
            min-width: 9px; }}
        QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
        QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
        QProgressBar {{ background: {t.line}; border: none; border-radius: 3px; max-height: 6px; }}
        QProgressBar::chunk {{ background: {t.accent}; border-radius: 3px; }}
        QTableWidget {{ background: {t.card}; border: none; }}
        QTableWidget::item {{ padding: 0 3px; }}
        QHeaderView {{ background: {t.card}; }}
        QHeaderView::section {{ background: {t.card}; color: {t.muted}; border: none;
            border-bottom: 1px solid {t.line}; padding: 3px 5px; }}
        QCheckBox::indicator:unchecked {{ border: 1px solid {t.muted}; border-radius: 2px; }}
        QRadioButton::indicator:unchecked {{ border: 1px solid {t.muted}; border-radius: 7px; }}
        QRadioButton::indicator:unchecked:focus {{ background: {tint}; border-color: {t.accent}; }}
        QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
        QToolTip {{ background: {t.card}; color: {t.text}; border: 1px solid {t.line}; padding:
            4px; }}
    """)
