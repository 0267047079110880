"""The least of an editor: it starts the language server and speaks LSP to it. Standard library only."""

import json
import os
import queue
import re
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

_PATIENCE_SECONDS = 120


class NothingShown(Exception):
    """The server failed, or had nothing where something was due."""


class Editor:
    def __init__(self, python: str, root: Path, answer: Callable[[str, list[str]], str], env: dict[str, str]) -> None:
        """`answer` is given a prompt and its buttons, and picks one."""
        self.root, self._answer = root, answer
        self.shown: list[str] = []
        """The URIs that the server asked to open."""
        self._marks: dict[str, list[dict[str, Any]]] = {}
        self._opened: set[str] = set()
        self._last_id = 0
        self._inbox: queue.Queue[dict[str, Any] | None] = queue.Queue()
        argv = [python, "-P", "-m", "backstory", "serve", "--stdio"]
        self._server = subprocess.Popen(argv, cwd=root, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        threading.Thread(target=self._listen, daemon=True).start()

    def __enter__(self) -> "Editor":
        capabilities = {
            "window": {"showDocument": {"support": True}, "showMessage": {}},
            "textDocument": {"hover": {"contentFormat": ["markdown"]}},
        }
        self._request("initialize", processId=os.getpid(), rootUri=self.root.as_uri(), capabilities=capabilities)
        self._send(method="initialized", params={})
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._server.poll() is None:
                self._request("shutdown")
                self._send(method="exit")
                self._server.wait(10)
        finally:
            self._server.kill()

    def position(self, path: str, text: str, from_line: int = 1) -> dict[str, int]:
        """Opens a file, and finds where `text` next occurs in it."""
        content = (self.root / path).read_text(encoding="utf-8")
        if path not in self._opened:
            self._opened.add(path)
            document = {**self._document(path), "languageId": "python", "version": 1, "text": content}
            self._send(method="textDocument/didOpen", params={"textDocument": document})
        for number, line in enumerate(content.split("\n")):
            if number + 1 >= from_line and text in line:
                return {"line": number, "character": len(line[: line.index(text)].encode("utf-16-le")) // 2}
        raise NothingShown(f"{path} does not hold {text}.")

    def glance(self, path: str, text: str, from_line: int = 1) -> str:
        """The hover as it is now, or nothing."""
        position = self.position(path, text, from_line)
        found = self._request("textDocument/hover", textDocument=self._document(path), position=position)
        return found["contents"]["value"] if found else ""

    def hover(self, path: str, text: str, from_line: int = 1, *, holding: str) -> str:
        """A hover never waits for the server's background work, so this asks again as a person would."""
        deadline = time.monotonic() + 30
        while holding not in (found := self.glance(path, text, from_line)):
            if time.monotonic() > deadline:
                raise NothingShown(f'The hover on {text} in {path} did not show "{holding}".')
            time.sleep(0.2)
        return found

    def warning_after(self, path: str, old: str, new: str) -> str:
        """Types over some text, gives the warning that comes, and undoes the typing."""
        content, deadline = (self.root / path).read_text(encoding="utf-8"), time.monotonic() + 30
        self.position(path, old)
        self._type(path, 2, content.replace(old, new))
        while not (marks := self._marks.get(self._document(path)["uri"])):
            if time.monotonic() > deadline:
                raise NothingShown(f"Changing {old} in {path} drew no warning.")
            time.sleep(0.2)
            self.glance(path, "")  # Messages are read only while an answer is awaited.
        self._type(path, 3, content)
        return marks[0]["message"]

    def _type(self, path: str, version: int, text: str) -> None:
        change = {"textDocument": {**self._document(path), "version": version}, "contentChanges": [{"text": text}]}
        self._send(method="textDocument/didChange", params=change)

    def act(self, title: str, path: str, text: str) -> dict[str, Any]:
        """Chooses a code action, and gives its result."""
        position, deadline = self.position(path, text), time.monotonic() + 30
        where = {"textDocument": self._document(path), "range": {"start": position, "end": position}}
        while time.monotonic() < deadline:
            for action in self._request("textDocument/codeAction", **where, context={"diagnostics": []}) or ():
                if action["title"] == title:
                    command, arguments = action["command"], action["arguments"]
                    return self._request("workspace/executeCommand", command=command, arguments=arguments)
            time.sleep(0.2)
        raise NothingShown(f'"{title}" was not offered on {text} in {path}.')

    def _document(self, path: str) -> dict[str, str]:
        return {"uri": (self.root / path).as_uri()}

    def _request(self, method: str, **params: Any) -> Any:
        self._last_id += 1
        self._send(id=self._last_id, method=method, **({"params": params} if params else {}))
        while True:
            try:
                message = self._inbox.get(timeout=_PATIENCE_SECONDS)
            except queue.Empty:
                raise NothingShown(f"The server did not answer {method}.") from None
            if message is None:
                raise NothingShown(f"The server ended during {method}.")
            if "method" in message:
                self._serve(message)
            elif "error" in message:
                raise NothingShown(message["error"]["message"])
            else:
                return message.get("result")

    def _serve(self, message: dict[str, Any]) -> None:
        method, params, result = message["method"], message.get("params", {}), None
        if method == "window/showMessageRequest":
            result = {"title": self._answer(params["message"], [action["title"] for action in params["actions"]])}
        elif method == "window/showDocument":
            self.shown.append(params["uri"])
            result = {"success": True}
        elif method == "textDocument/publishDiagnostics":
            self._marks[params["uri"]] = params["diagnostics"]
        elif method in ("window/showMessage", "window/logMessage"):
            print(f"    {params['message']}\n")
        if "id" in message:
            self._send(id=message["id"], result=result)

    def _send(self, **message: Any) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._server.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self._server.stdin.flush()

    def _listen(self) -> None:
        output = self._server.stdout
        while line := output.readline():
            if length := re.match(rb"Content-Length: (\d+)", line):
                while output.readline().strip():
                    pass
                self._inbox.put(json.loads(output.read(int(length[1]))))
        self._inbox.put(None)
