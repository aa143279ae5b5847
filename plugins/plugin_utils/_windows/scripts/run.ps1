# The only code on the command line. See powershell.py.
if ($ExecutionContext.SessionState.LanguageMode -ne 'FullLanguage') { 'drawbridge:constrained'; exit 126 }
$global:ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
$job = ConvertFrom-Json ([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String(-join @($input))))
try {
    . ([scriptblock]::Create($job.common))
    $reply = @{ value = & ([scriptblock]::Create($job.script)) $job.given }
}
catch {
    $reply = @{ error = $_.Exception.Message; id = $_.FullyQualifiedErrorId }
}
'answer:' + [Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes((ConvertTo-Json $reply -Depth 9 -Compress)))
