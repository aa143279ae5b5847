# What a module cannot supply on demand: drives, a command with a path for a name, and types.

$null = New-PSDrive -Name HKLM -PSProvider FileSystem -Root $env:LAB_HKLM -Scope Global

${function:global:C:\Windows\System32\shutdown.exe} = { shutdown.exe @args }

function global:Get-Item {
    if ($args -like 'Cert:*') { Get-LabCertificate @args }
    elseif ($MyInvocation.ExpectingInput) { $input | Microsoft.PowerShell.Management\Get-Item @args }
    else { Microsoft.PowerShell.Management\Get-Item @args }
}

# A registry key is a directory, and its values are the files in it.
function global:Get-ItemProperty {
    [CmdletBinding()]
    param([Parameter(Mandatory, Position = 0)][Alias('Path')][string]$LiteralPath, [Parameter(Position = 1)][string[]]$Name = '*')
    if (-not (Test-Path -LiteralPath $LiteralPath)) {
        return Write-Error "Cannot find path '$LiteralPath' because it does not exist."
    }
    $values = @{}
    foreach ($file in Get-ChildItem -LiteralPath $LiteralPath -File) {
        $values[$file.Name] = [IO.File]::ReadAllText($file.FullName)
    }
    [pscustomobject]$values | Select-Object -Property $Name
}

. (Join-Path $env:LAB_SHIMS LabWindows/types.ps1)
. (Join-Path $env:LAB_SHIMS LabDomain/types.ps1)

# As under AppLocker or WDAC.
if (Test-Path -LiteralPath (Join-Path $env:SystemRoot ../constrained-language)) {
    $ExecutionContext.SessionState.LanguageMode = 'ConstrainedLanguage'
}
