"""What a clinic's own header is likely to mean. `tmjoa init` shows each guess that it makes."""

import re

from tmjoa.cohort.columns import header_words, split_side

NUMBERED = r"( ?(id|no|nr|num|number|code))"
DISEASE = r"(tmj ?)?(oa|osteoarthritis|osteoarthrosis|arthrosis|djd)"
GRADED = r"(grade|grading|score|stage|severity)"
SCAN = r"(cbct|ct|dicom|scan|image|imaging|volume|nifti|exam|examination|study|acquisition)"
CODING = re.compile(r"( \d)+$| (y n|yes no)$")  # as in `Grade (0-3)`
# For each of our names, patterns for a header's words from the likeliest down.
PATTERNS = {
    "patient": (
        rf"(patient|pat|pt|subject|participant){NUMBERED}|mrn|pid|subject|participant"
        rf"|(chart|hospital|(medical )?record|registration){NUMBERED}|chart|(차트|등록|환자) ?번호",
        rf"(study|case|anon|anonymous|anonymi[sz]ed|research){NUMBERED}|id|pseudonym",
        "case|code",
    ),
    "label": (
        rf"(final |consensus )?({DISEASE}( {GRADED}| status| diagnosis| label)?|diagnosis|dx)"
        rf"|(final |consensus |tmj )?{GRADED}|ground truth|reference standard|consensus|진단|등급",
        r"class|group|outcome|status|disease|findings?|result",
    ),
    "path": (rf"{SCAN}( (file|folder|path|dir|directory|zip)( ?name| path)?)?|folder( name)?",),
    "side": (
        r"(tmj |joint |condyle )?side|joint|tmj|condyle"
        r"|((tmj |joint )?side )?((l|lt|left) (r|rt|right)|(r|rt|right) (l|lt|left))",
    ),
    "date": (rf"{SCAN} date|date of {SCAN}|visit date|촬영일",),
    "visit": (rf"time ?point|visit{NUMBERED}",),
    "site": (r"hospital|clinic|cent(er|re)|institution",),
    "scanner": (rf"({SCAN} )?(device|machine)|scanner (model|name)",),
    "age": (rf"patient age|age at {SCAN}|age (y|yr|in years)|나이",),
    "sex": (r"patient (sex|gender)|((sex|gender) )?(m f|f m)|성별",),
}


def likely_name(header: str) -> tuple[str, int] | None:
    """Our name for a header that is not one of ours, and its rank: 0 is the likeliest."""
    side, key = split_side(header)
    words = key.replace("_", " ") if side else " ".join(header_words(header))
    words = CODING.sub("", words)
    for name, patterns in PATTERNS.items():
        for rank, pattern in enumerate(patterns):
            if re.fullmatch(pattern, words) and (not side or name in ("label", "path")):
                return (f"{side}_{name}" if side else name), rank
    return None


def names_a_grade(header: str) -> bool:
    """Whether a column's 1 may be a mild grade, rather than "yes"."""
    return bool(re.search(rf"{GRADED}|class|group|등급", header.casefold()))
