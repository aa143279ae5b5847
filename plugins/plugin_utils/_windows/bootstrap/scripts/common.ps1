# What read.ps1 and apply.ps1 share.

# Only SYSTEM and administrators can read this directory.
$recordPath = Join-Path -Path $env:SystemRoot -ChildPath 'System32\config\drawbridge-password.json'
$notePath = Join-Path -Path $env:SystemRoot -ChildPath 'System32\config\drawbridge-winrm.json'

function Get-Administrator {
    # Its name differs between languages, and policy may change it.
    Get-LocalUser | Where-Object { $_.SID.Value -like '*-500' }
}

function Get-NextHop([int]$Index, [string[]]$Destination, [string]$Store) {
    try {
        $routes = @(Get-NetRoute -PolicyStore $Store)
    }
    catch {
        # An empty store may be reported as an error.
        if ("$($_.CategoryInfo.Category)" -ne 'ObjectNotFound') { throw }
        $routes = @()
    }
    $routes |
        Where-Object { $_.InterfaceIndex -eq $Index -and $_.DestinationPrefix -in $Destination } |
        ForEach-Object { [string]$_.NextHop }
}

function Format-Moment($Time) {
    if ($Time) { [string]$Time.ToFileTimeUtc() } else { '' }
}

function Get-MachineCertificate([string]$Thumbprint) {
    if ($Thumbprint) {
        Get-Item -LiteralPath "Cert:\LocalMachine\My\$Thumbprint" -ErrorAction SilentlyContinue
    }
}
