# SPDX-License-Identifier: LGPL-2.1-or-later
"""An error class for each of the API's codes, in both languages."""

from . import NOTICE, Json

# A code's class is named after it, as NotFoundError is after not_found, but for these.
CLASS_OF = {
    "internal": "CroftError",
    "method_not_allowed": "CroftError",
    "interrupted": "CutOffError",
    "no_ready_machine": "UnavailableError",
    "capacity_exceeded": "UnavailableError",
}
COMMENTS = {
    "CutOffError": "The sandbox or a service went away midway. The work may have been done.",
    "UnavailableError": "Also for the codes no_ready_machine and capacity_exceeded.",
}
# Those in croft/_errors.py.
PYTHON_HANDWRITTEN = ["BuildError", "CommandError", "ConnectionLostError", "CroftError",
                      "OutputLostError", "ProtocolError", "UnreachableError", "WaitTimeoutError"]


def natural_class(code: str) -> str:
    return code.title().replace("_", "") + "Error"


def class_by_code(document: Json) -> dict[str, str]:
    codes = document["components"]["schemas"]["Error"]["properties"]["code"]["enum"]
    classes = {code: CLASS_OF.get(code, natural_class(code)) for code in codes}
    return {code: name for code, name in classes.items() if name != "CroftError"}


def code_by_class(document: Json) -> dict[str, str]:
    """Of several codes with one class, the class has the one that it is named after."""
    codes: dict[str, str] = {}
    for code, name in class_by_code(document).items():
        if name not in codes or name == natural_class(code):
            codes[name] = code
    return codes


def as_python(document: Json) -> str:
    classes = code_by_class(document)
    lines = [f'"""Everything that the SDK raises. {NOTICE}"""', "",
             f"from ._errors import {', '.join(PYTHON_HANDWRITTEN)}", "",
             f"__all__ = {['BY_CODE', *PYTHON_HANDWRITTEN, *classes]}"]
    for name, code in classes.items():
        lines += ["", "", f"class {name}(CroftError):"]
        if name in COMMENTS:
            lines += [f'    """{COMMENTS[name]}"""', ""]
        lines.append(f'    code = "{code}"')
    lines += ["", "", "BY_CODE: dict[str, type[CroftError]] = {",
              *(f'    "{code}": {name},' for code, name in class_by_code(document).items()), "}"]
    return "\n".join(lines) + "\n"


def as_typescript(document: Json) -> str:
    lines = [f"// {NOTICE}", "", 'import { CroftError } from "../croft-error.js";']
    for name, code in code_by_class(document).items():
        lines += ["", *([f"/** {COMMENTS[name]} */"] if name in COMMENTS else []),
                  f"export class {name} extends CroftError {{", f'  override code = "{code}";', "}"]
    lines += ["", "/** @internal */", "export const BY_CODE = new Map<string, typeof CroftError>([",
              *(f'  ["{code}", {name}],' for code, name in class_by_code(document).items()), "]);"]
    return "\n".join(lines) + "\n"
