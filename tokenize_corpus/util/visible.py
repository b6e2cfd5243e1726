"""Users' text, made safe to show."""


def visible(text: str) -> str:
    """Escape control and other unprintable characters, so that none can steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
