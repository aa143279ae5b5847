# Local groups, server roles and Active Directory, with a subset of the documented parameters. system.py does the work.

enum LabLevel { Win2008; Win2008R2; Win2012; Win2012R2; WinThreshold; Win2025; Default }
enum LabRestartState { No = 1; Yes; Maybe }

[NoRunspaceAffinity()]
class LabPromotionException : Exception {
    [int]$ExitCode

    LabPromotionException([string]$message, [int]$exitCode) : base($message) {
        $this.ExitCode = $exitCode
    }
}
[psobject].Assembly.GetType('System.Management.Automation.TypeAccelerators')::Add(
    'Microsoft.DirectoryServices.Deployment.DCPromoExecutionException', [LabPromotionException])

function Get-LocalGroup {
    [CmdletBinding()]
    param([Parameter(Position = 0)][string]$Name, [string]$SID)
    try {
        $null = Invoke-System group_members @{ group = "$Name$SID" }
        [pscustomobject]@{ ObjectClass = 'Group' }
    }
    catch {
        $PSCmdlet.WriteError($_)
    }
}

function Get-LocalGroupMember {
    [CmdletBinding()]
    param([Parameter(Position = 0)][string]$Name, [string]$SID)
    foreach ($member in Invoke-System group_members @{ group = "$Name$SID" }) {
        [pscustomobject]@{ Name = $member; PrincipalSource = 'ActiveDirectory' }
    }
}

function Add-LocalGroupMember {
    [CmdletBinding()]
    param([Parameter(Position = 0)][string]$Name, [string]$SID, [Parameter(Mandatory, Position = 1)][string[]]$Member)
    foreach ($each in $Member) {
        $null = Invoke-System add_group_member @{ group = "$Name$SID"; member = $each }
    }
}

function nltest.exe {
    if ("$args" -notlike '/sc_verify:*') {
        throw 'The lab models only nltest.exe /sc_verify.'
    }
    $status = Invoke-System verify_trust
    'Flags: b0 HAS_IP  HAS_TIMESERV'
    'Trusted DC Connection Status Status = 0 0x0 NERR_Success'
    'Trust Verification Status = {0} 0x{0:x} {1}' -f $status, ($status ? 'ERROR' : 'NERR_Success')
    'The command completed successfully'
    $global:LASTEXITCODE = 0
}

function Invoke-CimMethod {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory, ValueFromPipeline)][object]$InputObject,
        [ValidateSet('UnjoinDomainOrWorkgroup', 'JoinDomainOrWorkgroup')][string]$MethodName,
        [hashtable]$Arguments
    )
    if ($Arguments.FUnjoinOptions -or $Arguments.FJoinOptions) {
        throw 'The lab models these methods only for workgroups.'
    }
    if ($MethodName -eq 'UnjoinDomainOrWorkgroup') {
        Invoke-System detach
    }
    [pscustomobject]@{ ReturnValue = 0 }
}

function Get-WindowsFeature {
    [CmdletBinding()]
    param([Parameter(Position = 0)][string[]]$Name)
    $installed = Invoke-System features @{ add = @() }
    foreach ($each in $Name) {
        [pscustomobject]@{ Name = $each; InstallState = $each -in $installed ? 'Installed' : 'Available' }
    }
}

function Install-WindowsFeature {
    [CmdletBinding(SupportsShouldProcess)]
    param([Parameter(Mandatory, Position = 0)][object[]]$Name)
    if (-not $WhatIfPreference) {
        $null = Invoke-System features @{ add = @($Name.Name) }
    }
    [pscustomobject]@{ Success = $true; RestartNeeded = [LabRestartState]::No }
}

function Invoke-Promotion([string]$Call, [hashtable]$Arguments) {
    try {
        Invoke-System $Call $Arguments
    }
    catch {
        throw [LabPromotionException]::new($_.Exception.Message, $_.FullyQualifiedErrorId.Split(',')[0])
    }
    [pscustomobject]@{ Status = 'Success'; RebootRequired = $true }
}

function Install-ADDSForest {
    [CmdletBinding(SupportsShouldProcess)]
    param(
        [Parameter(Mandatory)][string]$DomainName,
        [Parameter(Mandatory)][securestring]$SafeModeAdministratorPassword,
        [string]$DomainNetbiosName,
        [LabLevel]$DomainMode,
        [LabLevel]$ForestMode,
        [switch]$InstallDns,
        [switch]$NoRebootOnCompletion,
        [switch]$SkipPreChecks,
        [switch]$Force
    )
    if (-not $WhatIfPreference) {
        Invoke-Promotion create_forest @{ domain = $DomainName; netbios_domain = $DomainNetbiosName }
    }
}

function Install-ADDSDomainController {
    [CmdletBinding(SupportsShouldProcess)]
    param(
        [Parameter(Mandatory)][string]$DomainName,
        [Parameter(Mandatory)][securestring]$SafeModeAdministratorPassword,
        [pscredential]$Credential,
        [string]$SiteName,
        [switch]$InstallDns,
        [switch]$NoRebootOnCompletion,
        [switch]$SkipPreChecks,
        [switch]$Force
    )
    if (-not $WhatIfPreference) {
        $password = $Credential.GetNetworkCredential().Password
        Invoke-Promotion join_as_controller @{ domain = $DomainName; user = $Credential.UserName; password = $password }
    }
}

function Get-ADDomain {
    [CmdletBinding()]
    param([string]$Server)
    [pscustomobject]@{ DomainSID = [pscustomobject]@{ Value = Invoke-System domain_sid } }
}

function Get-ADOrganizationalUnit {
    [CmdletBinding()]
    param([Parameter(Mandatory)][ValidateSet('*')][string]$Filter, [string]$Server)
    foreach ($name in Invoke-System units) {
        [pscustomobject]@{ DistinguishedName = $name }
    }
}

function New-ADOrganizationalUnit {
    [CmdletBinding()]
    param([Parameter(Mandatory, Position = 1)][string]$Name, [string]$Path, [string]$Server)
    Invoke-System add_unit @{ name = $Name; parent = $Path }
}

Export-ModuleMember -Function Get-LocalGroup, Get-LocalGroupMember, Add-LocalGroupMember, Get-WindowsFeature,
    Install-WindowsFeature, Install-ADDSForest, Install-ADDSDomainController, Get-ADDomain, Get-ADOrganizationalUnit,
    New-ADOrganizationalUnit, nltest.exe, Invoke-CimMethod
