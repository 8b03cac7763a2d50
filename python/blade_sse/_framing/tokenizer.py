"""The WHATWG event-stream algorithm: the twin of `rust/core/src/tokenizer.rs`."""

_BOM = b"\xef\xbb\xbf"

#: The fields between two blank lines: event name, data, new last event id and retry.
Block = tuple[bytes, bytes | bytearray | None, bytes | None, int | None]
#: A line that is neither a comment nor one of the four fields.
StrayLine = bytes


class Tokenizer:
    def __init__(self, max_event_size: int) -> None:
        self.max_event_size = max_event_size
        #: Set once the limit is passed; nothing more is read.
        self.too_large = False
        self.retry: int | None = None
        # The start of a line that a chunk ended in.
        self._partial_line = bytearray()
        # False while the input could still be a BOM that a chunk ended in.
        self._past_bom = False
        # A chunk ended in CR, so an LF that opens the next one ends no line.
        self._after_cr = False
        self._name = b""
        self._data: bytes | bytearray | None = None
        self._id: bytes | None = None
        self._block_retry: int | None = None

    def feed(self, chunk: bytes) -> list[Block | StrayLine]:
        if not self._past_bom:
            chunk = self._skip_bom(chunk)
        if self._after_cr and chunk:
            self._after_cr = False
            chunk = chunk.removeprefix(b"\n")
        if not chunk or self.too_large:
            return []

        lines = chunk.splitlines()
        unfinished = b""
        if chunk[-1] == 0x0D:
            self._after_cr = True
        elif chunk[-1] != 0x0A:
            unfinished = lines.pop()
        if self._partial_line and lines:
            lines[0] = b"".join((self._partial_line, lines[0]))
            self._partial_line.clear()
        blocks = self._read_lines(lines)
        if unfinished and not self.too_large:
            self._partial_line += unfinished
            data_size = 0 if self._data is None else len(self._data) + 1
            if data_size + len(self._partial_line) > self.max_event_size:
                self._refuse()
        return blocks

    def finish(self) -> tuple[bytes, bytes | None, StrayLine | None]:
        """Return the name and data of the unfinished last block, and any unfinished stray line.

        A line cut inside the word `data` counts as the start of a data line.
        """
        is_stray = False
        if line := bytes(self._partial_line):
            self.max_event_size += len(b"data")
            is_stray = bool(self._read_lines([b"data" if b"data".startswith(line) else line]))
        data = None if self._data is None else bytes(self._data)
        return self._name, data, line if is_stray else None

    def _skip_bom(self, chunk: bytes) -> bytes:
        start = bytes(self._partial_line) + chunk
        self._partial_line.clear()
        if len(start) < len(_BOM) and _BOM.startswith(start):
            self._partial_line += start
            return b""
        self._past_bom = True
        return start.removeprefix(_BOM)

    def _read_lines(self, lines: list[bytes]) -> list[Block | StrayLine]:
        blocks: list[Block | StrayLine] = []
        data, limit = self._data, self.max_event_size
        for line in lines:
            if not line:
                if data is not None or self._has_fields():
                    blocks.append((self._name, data, self._id, self._block_retry))
                    self._name = b""
                data = self._id = self._block_retry = None
                continue
            if len(line) > (limit if data is None else limit - len(data) - 1):
                self._refuse()
                return blocks
            field, _, value = line.partition(b":")
            value = value.removeprefix(b" ")
            if field == b"data":
                if data is None:
                    data = value
                else:
                    data = data if type(data) is bytearray else bytearray(data)
                    data += b"\n" + value
            elif field == b"event":
                self._name = value
            elif field == b"id":
                if 0 not in value:
                    self._id = value
            elif field == b"retry":
                if value.isdigit() and (retry := int(value.lstrip(b"0")[:21] or b"0")) < 1 << 64:
                    self.retry = self._block_retry = retry
            elif field:
                blocks.append(line)
        self._data = data
        return blocks

    def _has_fields(self) -> bool:
        return bool(self._name) or self._id is not None or self._block_retry is not None

    def _refuse(self) -> None:
        self.too_large = True
        self._partial_line.clear()
        self._name, self._data = b"", None
