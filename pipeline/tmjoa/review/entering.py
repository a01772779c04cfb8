"""What every entry from the page has, and undoing one."""

from typing import Annotated

from pydantic import Field

from tmjoa.cohort.logbook import Logbook
from tmjoa.cohort.reviews import reader_key
from tmjoa.errors import UserError
from tmjoa.params import Section
from tmjoa.review.joints import Joints


class Sent(Section):
    # The page makes it up, so that a request which is sent twice is entered once.
    entry: Annotated[str, Field(pattern=r"^e[0-9a-f-]{8,40}$")]


def undo(joints: Joints, book: Logbook, sent: Sent, who: str, reader: str = "") -> str:
    """Undo the latest entry by `who`, as that `reader` if any. Returns its joint's token."""
    tokens = {joint.key: token for token, joint in joints.by_token.items()}
    if again := next((each for each in book.entries() if each["entry"] == sent.entry), None):
        return tokens.get(again["joint"], "")
    own = [
        each
        for each in book.standing()
        if each["joint"] in tokens
        and reader_key(each["who"]) == reader_key(who)
        and reader_key(each.get("reader", "")) == reader_key(reader)
    ]
    if not own:
        raise UserError("There is nothing of yours to undo.")
    joint = joints[tokens[own[-1]["joint"]]]
    cells = {"entry": sent.entry, "who": who, "action": "undo", "undoes": own[-1]["entry"]}
    book.add(cells | joint.cells)
    return joint.token
