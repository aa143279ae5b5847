# WinRM's settings, certificates and the firewall, with a subset of their documented parameters. The work is done in remoting.py.

function Get-WSManInstance {
    [CmdletBinding()]
    param([Parameter(Mandatory, Position = 0)][uri]$ResourceURI, [switch]$Enumerate)
    foreach ($text in Invoke-System wsman_get @{ resource = "$ResourceURI"; many = [bool]$Enumerate }) {
        ([xml]$text).DocumentElement
    }
}

function Set-WSManInstance {
    [CmdletBinding()]
    param([Parameter(Mandatory, Position = 0)][uri]$ResourceURI, [Parameter(Mandatory)][hashtable]$ValueSet)
    Invoke-System wsman_set @{ resource = "$ResourceURI"; values = $ValueSet }
    Get-WSManInstance -ResourceURI $ResourceURI
}

function New-WSManInstance {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory, Position = 0)][ValidateSet('winrm/config/listener')][uri]$ResourceURI,
        [Parameter(Mandatory, Position = 1)][hashtable]$SelectorSet,
        [hashtable]$ValueSet = @{}
    )
    Invoke-System add_listener @{ selectors = $SelectorSet; values = $ValueSet }
    ([xml]'<ResourceCreated/>').DocumentElement
}

function Remove-WSManInstance {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory, Position = 0)][ValidateSet('winrm/config/listener')][uri]$ResourceURI,
        [Parameter(Mandatory, Position = 1)][hashtable]$SelectorSet
    )
    Invoke-System remove_listener @{ selectors = $SelectorSet }
}

# The profile's Get-Item passes the drive Cert: on to this.
function Get-LabCertificate {
    [CmdletBinding()]
    param([Parameter(Mandatory, Position = 0)][Alias('Path')][ValidatePattern('^Cert:\\LocalMachine\\My\\\w+$')][string]$LiteralPath)
    $stored = Invoke-System certificate @{ thumbprint = $LiteralPath.Split('\')[-1] }
    if (-not $stored) {
        return Write-Error "Cannot find path '$LiteralPath' because it does not exist."
    }
    # Linux has neither property.
    [Security.Cryptography.X509Certificates.X509Certificate2]::CreateFromPem($stored.pem) |
        Add-Member -Force -PassThru -NotePropertyMembers @{ FriendlyName = $stored.label; HasPrivateKey = $stored.has_key }
}

function New-SelfSignedCertificate {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory)][string[]]$DnsName,
        [Parameter(Mandatory)][ValidateSet('Cert:\LocalMachine\My')][string]$CertStoreLocation,
        [string]$FriendlyName,
        [datetime]$NotBefore = (Get-Date).AddMinutes(-10),
        [datetime]$NotAfter = (Get-Date).AddYears(1)
    )
    $thumbprint = Invoke-System new_certificate @{
        name = $DnsName[0]
        label = $FriendlyName
        start = ([DateTimeOffset]$NotBefore).ToUnixTimeSeconds()
        end = ([DateTimeOffset]$NotAfter).ToUnixTimeSeconds()
    }
    Get-LabCertificate "$CertStoreLocation\$thumbprint"
}

# The firewall's cmdlets are functions in a module on Windows too. Only the global preference makes their errors stop.
function Invoke-Cim([string]$Call, [hashtable]$Arguments = @{}) {
    try { Invoke-System $Call $Arguments } catch { Write-Error -ErrorRecord $_ }
}

function Get-NetFirewallRule {
    [CmdletBinding()]
    param([Parameter(Position = 0)][string]$Name = '*')
    @(Invoke-System firewall_rules).Where({ $_.Name -like $Name }) | Select-Object Name, Enabled, Action, Direction, Profile
}

function Get-NetFirewallPortFilter {
    [CmdletBinding()]
    param([Parameter(Mandatory, ValueFromPipeline)]$AssociatedNetFirewallRule)
    @(Invoke-System firewall_rules).Where({ $_.Name -eq $AssociatedNetFirewallRule.Name }) | Select-Object Protocol, LocalPort
}

function Get-NetFirewallAddressFilter {
    [CmdletBinding()]
    param([Parameter(Mandatory, ValueFromPipeline)]$AssociatedNetFirewallRule)
    @(Invoke-System firewall_rules).Where({ $_.Name -eq $AssociatedNetFirewallRule.Name }) | Select-Object RemoteAddress
}

function New-NetFirewallRule {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory)][string]$DisplayName,
        [string]$Name = [guid]::NewGuid(),
        [ValidateSet('True', 'False')][string]$Enabled = 'True',
        [ValidateSet('Allow')][string]$Action,
        [ValidateSet('Inbound')][string]$Direction,
        [ValidateSet('Any', 'Domain', 'Private', 'Public')][string[]]$Profile = 'Any',
        [Parameter(Mandatory)][ValidateSet('TCP')][string]$Protocol,
        [Parameter(Mandatory)][string]$LocalPort,
        [string[]]$RemoteAddress = 'Any'
    )
    Invoke-Cim put_rule @{ name = $Name; new = $true; enabled = $Enabled; profiles = $Profile; port = $LocalPort; remote = $RemoteAddress }
    Get-NetFirewallRule -Name $Name
}

function Set-NetFirewallRule {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory, Position = 0)][string]$Name,
        [ValidateSet('True', 'False')][string]$Enabled,
        [ValidateSet('Allow')][string]$Action,
        [ValidateSet('Inbound')][string]$Direction,
        [ValidateSet('Any', 'Domain', 'Private', 'Public')][string[]]$Profile,
        [ValidateSet('TCP')][string]$Protocol,
        [string]$LocalPort,
        [string[]]$RemoteAddress
    )
    Invoke-Cim put_rule @{ name = $Name; new = $false; enabled = $Enabled; profiles = $Profile; port = $LocalPort; remote = $RemoteAddress }
}

Export-ModuleMember -Function Get-WSManInstance, Set-WSManInstance, New-WSManInstance, Remove-WSManInstance, Get-LabCertificate,
    New-SelfSignedCertificate, Get-NetFirewallRule, Get-NetFirewallPortFilter, Get-NetFirewallAddressFilter,
    New-NetFirewallRule, Set-NetFirewallRule
