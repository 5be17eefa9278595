"""HTML parsing for assertions about generated pages."""

from html.parser import HTMLParser


class ParsedPage(HTMLParser):
    """The tag names, the text, and the URLs and event handlers of a page."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.urls, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.urls += [value for name, value in attributes if name in ("src", "href") or name.startswith("on")]

    def handle_data(self, data):
        self.text += data
