"""A multipart form, in memory. Starlette's reader accepts one that is cut off, and reads a nameless file as text."""

from collections.abc import AsyncIterable

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from rbqe.core.errors import InputError

_MOST_PARTS, _LONGEST_HEADERS = 8, 10_000


async def read_form(content_type: str, chunks: AsyncIterable[bytes]) -> list[tuple[str, bytes]]:
    """Each part's name and content."""
    headers: list[bytearray] = []
    contents: list[bytearray] = []
    ended: list[bool] = []

    def begin() -> None:
        if len(contents) == _MOST_PARTS:
            raise FormParserError("It has too many parts.")
        headers.append(bytearray())
        contents.append(bytearray())

    def add_to_headers(data: bytes, start: int, end: int) -> None:
        headers[-1] += data[start:end]
        if len(headers[-1]) > _LONGEST_HEADERS:
            raise FormParserError("The headers of a part are too long.")

    if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
        raise InputError("The form cannot be read, since its Content-Type names no boundary.")
    try:
        parser = MultipartParser(
            boundary,
            {
                "on_part_begin": begin,
                "on_header_field": add_to_headers,
                "on_header_value": add_to_headers,
                "on_header_end": lambda: headers[-1].extend(b"\n"),
                "on_part_data": lambda data, start, end: contents[-1].extend(data[start:end]),
                "on_end": lambda: ended.append(True),
            },
        )
        async for chunk in chunks:
            parser.write(chunk)
    except FormParserError as error:
        raise InputError(f"The form cannot be read. {str(error).rstrip('.')}.") from error
    if not ended:
        raise InputError("The form is cut off before its last boundary. Send it again.")
    return [(_name(bytes(own)), bytes(content)) for own, content in zip(headers, contents, strict=True)]


def _name(headers: bytes) -> str:
    key = b"content-disposition"
    disposition = next((line[len(key) :] for line in headers.split(b"\n") if line.lower().startswith(key)), b"")
    return parse_options_header(disposition)[1].get(b"name", b"").decode(errors="replace")
