"""The dialect of guests with Windows PowerShell 5.1."""

from __future__ import annotations

import base64
import re
import subprocess

from ...module_utils._core.errors import Failure
from .clixml import plain_errors
from .model import BLOCK_SIZE, Call, CommandResult, Stage

# The input is the script and its $input, each in base64, which no code page can garble.
LOADER = r"""
if ($ExecutionContext.SessionState.LanguageMode -ne 'FullLanguage') { 'drawbridge:constrained'; exit 126 }
try { [Console]::InputEncoding = [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false } catch {}
$ProgressPreference = 'SilentlyContinue'
$agentScript, $agentInput = @($input)[0].Split(',') |
    ForEach-Object { [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($_)) }
$agentLines = @(if ($agentInput) { $agentInput -replace '\r?\n\z' -split '\r?\n' })
$agentLines | & ([scriptblock]::Create($agentScript))
"""
_POWERSHELL = ("powershell.exe", "-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Unrestricted")
# A script block hides the failure of its last statement from the exit code.
_PASS_ON_FAILURE = "\nif (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }"
# How Ansible starts a module. It needs the real standard input, so it is not run as a script.
_ENCODED_COMMAND = re.compile(
    r"""(?:& )?(?P<quote>['"]?)(?P<program>(?:[^'";|&\n]*[\\/])?(?:powershell|pwsh)(?:\.exe)?)(?P=quote)"""
    r"""(?P<words>(?: [\w-]+)* -EncodedCommand(?: ['"]?[\w+/=-]+['"]?)+)""",
    re.IGNORECASE,
)
_JOIN = """\
for ($number = 0; $number -lt {parts}; $number++) {{
    $part = [IO.File]::ReadAllBytes({directory} + $number.ToString('D8'))
    $joined.Write($part, 0, $part.Length)
}}"""


def command(text: str, data: bytes = b"") -> Call:
    if match := _ENCODED_COMMAND.fullmatch(text):
        program = _POWERSHELL[0] if match["program"].lower() == "powershell" else match["program"]
        return Call((program, *(word.strip("'\"") for word in match["words"].split())), data)
    loader = base64.b64encode(LOADER.encode("utf-16-le")).decode()
    return Call((*_POWERSHELL, "-EncodedCommand", loader), _loader_input(text, data))


def _loader_input(text: str, data: bytes) -> bytes:
    script = base64.b64encode((text + _PASS_ON_FAILURE).encode(errors="surrogateescape"))
    return script + b"," + base64.b64encode(data) + b"\n"


def make_stage(size: int) -> Call:
    return _step("""
        $path = [IO.Path]::Combine([IO.Path]::GetTempPath(), "ansible-agent.$([Guid]::NewGuid())")
        [Console]::Out.Write([IO.Directory]::CreateDirectory($path).FullName + [IO.Path]::DirectorySeparatorChar)
    """)


def remove_stage(stage: Stage) -> Call:
    return _step(_remove(stage))


def feed(stage: Stage, argv: tuple[str, ...]) -> Call:
    # The child inherits standard output and error, so their bytes never pass through PowerShell.
    return _step(f"""
        $joined = New-Object IO.MemoryStream
        try {{ {_join(stage)} }} finally {{ {_remove(stage)} }}
        $start = New-Object Diagnostics.ProcessStartInfo {_quote(argv[0])}, {_quote(subprocess.list2cmdline(argv[1:]))}
        $start.UseShellExecute = $false
        $start.RedirectStandardInput = $true
        $child = [Diagnostics.Process]::Start($start)
        try {{ $joined.WriteTo($child.StandardInput.BaseStream); $child.StandardInput.Close() }}
        catch [IO.IOException] {{ }}
        $child.WaitForExit()
        exit $child.ExitCode
    """)


def write_file(stage: Stage, path: str) -> Call:
    return _step(f"""
        try {{
            $joined = [IO.File]::Create({_quote(_unquoted(path))})
            try {{ {_join(stage)} }} finally {{ $joined.Dispose() }}
        }} finally {{ {_remove(stage)} }}
    """)


def read_block(path: str, number: int) -> Call:
    return _step(f"""
        $file = [IO.File]::Open({_quote(_unquoted(path))}, 'Open', 'Read', 'ReadWrite')
        $file.Position = {number * BLOCK_SIZE}
        [Console]::Out.Write([Convert]::ToBase64String((New-Object IO.BinaryReader $file).ReadBytes({BLOCK_SIZE})))
    """)


def decode_block(stdout: bytes) -> bytes:
    return base64.b64decode(stdout)


def decode_errors(stderr: bytes) -> bytes:
    return plain_errors(stderr)


def check_started(outcome: CommandResult) -> None:
    if outcome.status == 126 and outcome.stdout.strip() == b"drawbridge:constrained":
        raise Failure(
            "windows_language_constrained",
            "PowerShell in the guest is held to constrained language, as under AppLocker or WDAC, so nothing ran.",
            fix="Leave that policy out of the template and apply it afterwards, or run it in audit mode.",
        )


def _step(script: str) -> Call:
    """An error comes with the name of its type, which is the same in every language."""
    return command(f"""
        $ErrorActionPreference = 'Stop'
        try {{ {script} }} catch {{
            $cause = $_.Exception.GetBaseException()
            [Console]::Error.Write("$($cause.Message) ($($cause.GetType().Name))")
            exit 125
        }}
        exit 0
    """)


def _join(stage: Stage) -> str:
    return _JOIN.format(parts=stage.parts, directory=_quote(stage.directory))


def _remove(stage: Stage) -> str:
    return f"[IO.Directory]::Delete({_quote(stage.directory)}, $true)"


def _quote(text: str) -> str:
    # PowerShell takes typographic quotes for plain ones.
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"


def _unquoted(path: str) -> str:
    """Some actions hand over a path in quotes."""
    return path[1:-1] if len(path) > 1 and path[0] == path[-1] and path[0] in "'\"" else path
