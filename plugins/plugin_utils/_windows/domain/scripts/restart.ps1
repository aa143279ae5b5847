# Windows makes this key again when it has finished booting, updates included.
Remove-Item -LiteralPath 'HKLM:\SOFTWARE\Microsoft\Windows NT\CurrentVersion\Winlogon\AutoLogonChecked' -Force -ErrorAction Ignore

$ErrorActionPreference = 'Continue'
$output = shutdown.exe /r /t 2 /c 'Restart by Ansible for a change of domain' 2>&1
# 1190 and 1115 say that a restart is already scheduled or under way.
if ($LASTEXITCODE -notin 0, 1190, 1115) {
    throw "shutdown.exe exited with ${LASTEXITCODE}: $output"
}
