"""`devbox watch` on a terminal whose screen a test can read."""

from harness import World, wait_until


class Watch:
    def __init__(self, world: World, flags: str = "") -> None:
        self._world = world
        self.tmux("new-session", "-d", "-x", "100", "-y", "24",
                  f"devbox watch {flags}; echo left $?; cat")
        self.wait_for("q quit")

    def tmux(self, *arguments: str) -> str:
        return self._world.run("tmux", *arguments, check=True).stdout

    def screen(self) -> str:
        """A whole frame, whose last step parks the cursor in the corner."""
        def capture() -> str:
            place, _, rows = self.tmux("display", "-p", "#{cursor_x} #{cursor_y}", ";",
                                       "capture-pane", "-p").partition("\n")
            return rows if place == "99 23" else ""
        return wait_until(capture, "a whole frame")

    def wait_for(self, text: str) -> str:
        return wait_until(lambda: screen if text in (screen := self.screen()) else "", repr(text))

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)
