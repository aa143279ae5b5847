# Accounts and services, with a subset of their documented parameters. The work is done in accounts.py and services.py.

function Get-LocalUser {
    [CmdletBinding()]
    param([Parameter(Position = 0)][string[]]$Name = '*')
    foreach ($user in Invoke-System local_users) {
        if ($Name.Where({ $user.name -like $_ })) {
            [pscustomobject]@{
                Name = $user.name
                Enabled = $user.enabled
                PasswordRequired = $user.required
                SID = [pscustomobject]@{ Value = $user.sid; AccountDomainSid = [pscustomobject]@{ Value = $user.sid -replace '-\d+$' } }
                PasswordLastSet = $user.password_set ? [DateTimeOffset]::FromUnixTimeMilliseconds($user.password_set).LocalDateTime : $null
                PasswordExpires = $user.password_set ? [DateTimeOffset]::FromUnixTimeMilliseconds($user.password_set).LocalDateTime.AddDays(42) : $null
            }
        }
    }
}

function Set-LocalUser {
    [CmdletBinding()]
    param([Parameter(Mandatory, Position = 0)][string]$Name, [Parameter(Mandatory)][securestring]$Password)
    Invoke-System set_password @{ name = $Name; password = [Net.NetworkCredential]::new('', $Password).Password }
}

function Enable-LocalUser {
    [CmdletBinding()]
    param([Parameter(Mandatory, Position = 0)][string]$Name)
    Invoke-System enable_user @{ name = $Name }
}

function net.exe {
    if ($args.Count -ne 3 -or $args[0] -ne 'user' -or $args[2] -notmatch '^/(logonpasswordchg:(yes|no)|passwordreq:yes)$') {
        throw 'The lab models only net.exe user NAME /logonpasswordchg and /passwordreq:yes.'
    }
    if ($Matches[2]) { Invoke-System demand_new_password @{ name = $args[1]; demand = $Matches[2] -eq 'yes' } }
    else { Invoke-System require_password @{ name = $args[1] } }
    'The command completed successfully.'
    $global:LASTEXITCODE = 0
}

# Get-CimInstance passes Win32_Service on to this.
function Get-LabService([string]$Filter) {
    if ($Filter -notmatch "^Name\s*=\s*'([^']+)'$") {
        throw "The lab finds a service only by Name='...'."
    }
    Invoke-System service @{ name = $Matches[1] }
}

function Set-Service {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory, Position = 0)][string]$Name,
        [Parameter(Mandatory)][ValidateSet('Automatic', 'Manual', 'Disabled')][string]$StartupType
    )
    Invoke-System set_start_mode @{ name = $Name; mode = $StartupType -replace 'matic' }
}

function Start-Service {
    [CmdletBinding()]
    param([Parameter(Mandatory, Position = 0)][string]$Name)
    Invoke-System run_service @{ name = $Name; running = $true }
}

function Stop-Service {
    [CmdletBinding()]
    param([Parameter(Mandatory, Position = 0)][string]$Name, [switch]$Force)
    Invoke-System run_service @{ name = $Name; running = $false }
}

Export-ModuleMember -Function Get-LocalUser, Set-LocalUser, Enable-LocalUser, net.exe, Get-LabService, Set-Service,
    Start-Service, Stop-Service
