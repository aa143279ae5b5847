# The only code on the command line. The script and its values, passwords among them, arrive on standard input.
$ErrorActionPreference = 'Stop'
$ProgressPreference = 'SilentlyContinue'
$job = ConvertFrom-Json ([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String(-join @($input))))
try {
    $answer = @{ value = & ([scriptblock]::Create($job.script)) $job.given }
}
catch {
    $answer = @{ error = $_.Exception.Message; id = $_.FullyQualifiedErrorId }
}
'answer:' + [Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes((ConvertTo-Json $answer -Depth 6 -Compress)))
