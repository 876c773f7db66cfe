"""The glossary, the keys and the About box: pages of our own Markdown."""

from importlib.metadata import version

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTextBrowser, QWidget

from fieldlab_app.widgets.basics import button, column, row
from fieldlab_assets import CREDITS, GLOSSARY


def show_page(parent: QWidget, title: str, markdown: str) -> None:
    dialog = QDialog(parent)
    page = QTextBrowser(openExternalLinks=True)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    page.document().setDocumentMargin(14)
    page.setMarkdown(markdown)
    dialog.setLayout(
        column(
            (page, 1), row(None, button("close", "Close", "", dialog.accept, "primary")), margin=10
        )
    )
    dialog.resize(720, 560)
    dialog.show()


def show_glossary(parent: QWidget) -> None:
    show_page(parent, "Glossary", GLOSSARY.read_text(encoding="utf-8"))


def show_about(parent: QWidget) -> None:
    blurb = "Watch an autoencoder learn its filters, merge the duplicates, and grow its layers."
    show_page(
        parent,
        "About Fieldlab",
        f"# Fieldlab {version('fieldlab')}\n\n{blurb}\n\n#{CREDITS.read_text(encoding='utf-8')}",
    )
