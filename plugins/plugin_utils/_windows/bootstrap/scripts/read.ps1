# Describes the guest, and changes nothing.
param($Given)

function Get-NamedService([string]$Name) {
    Get-CimInstance -ClassName Win32_Service -Filter "Name='$Name'"
}

function Get-Obstacle {
    $state = (Get-ItemProperty -LiteralPath 'HKLM:\SOFTWARE\Microsoft\Windows\CurrentVersion\Setup\State').ImageState
    if ($state -ne 'IMAGE_STATE_COMPLETE') {
        return @{ what = 'setup'; state = [string]$state }
    }
    $cloudbase = Get-NamedService -Name cloudbase-init
    if (-not $cloudbase) {
        return
    }
    if ($cloudbase.State -ne 'Stopped') {
        return @{ what = 'cloudbase'; state = 'is running' }
    }
    # A template may leave the service on Manual, for SetupComplete.cmd to start. 1077 is "never started since the boot".
    $due = $cloudbase.StartMode -eq 'Auto' -or ($cloudbase.StartMode -eq 'Manual' -and -not (Test-Path -LiteralPath $recordPath))
    if ($due -and $cloudbase.ExitCode -eq 1077) {
        return @{ what = 'cloudbase'; state = 'has not started' }
    }
}

function Read-Account {
    $user = Get-Administrator
    @{
        name = $user.Name
        enabled = [bool]$user.Enabled
        password_set = Format-Moment -Time $user.PasswordLastSet
        password_required = [bool]$user.PasswordRequired
        expired = [bool]($user.PasswordExpires -and $user.PasswordExpires -lt (Get-Date))
    }
}

function Read-Adapter {
    $interfaces = @(Get-NetIPInterface)
    $addresses = @(Get-NetIPAddress)
    $resolvers = @(Get-DnsClientServerAddress)
    foreach ($adapter in Get-NetAdapter) {
        $own = { $_.InterfaceIndex -eq $adapter.InterfaceIndex }
        # A card under a virtual switch has no IP interface. The switch's adapter has it, and the same MAC.
        if (-not ($interfaces | Where-Object $own)) {
            continue
        }
        $default = @{ Index = $adapter.InterfaceIndex; Destination = '0.0.0.0/0', '::/0' }
        @{
            index = [int]$adapter.InterfaceIndex
            name = [string]$adapter.Name
            mac = [string]$adapter.MacAddress
            dhcp = [bool]($interfaces | Where-Object $own | Where-Object { "$($_.AddressFamily) $($_.Dhcp)" -eq 'IPv4 Enabled' })
            addresses = @($addresses | Where-Object $own | ForEach-Object {
                    @{ ip = $_.IPAddress; prefix = [int]$_.PrefixLength; origin = "$($_.PrefixOrigin)"; state = "$($_.AddressState)" }
                })
            gateways = @(Get-NextHop @default -Store ActiveStore)
            lasting_gateways = @(Get-NextHop @default -Store PersistentStore)
            dns_servers = @($resolvers | Where-Object $own | ForEach-Object { $_.ServerAddresses } | ForEach-Object { [string]$_ })
        }
    }
}

function Read-Setting($Document, [string]$Name) {
    # Not $Document.$Name, which is text or an element depending on who set the value.
    $element = $Document.ChildNodes | Where-Object { $_.LocalName -eq $Name }
    @{ value = [string]$element.InnerText; policy = [bool]($element -and $element.GetAttribute('Source') -eq 'GPO') }
}

function Read-Certificate([string]$Thumbprint) {
    $certificate = Get-MachineCertificate -Thumbprint ($Thumbprint -replace '\s')
    if ($certificate) {
        @{
            thumbprint = $certificate.Thumbprint
            der = [Convert]::ToBase64String($certificate.RawData)
            label = [string]$certificate.FriendlyName
            self_signed = $certificate.Subject -eq $certificate.Issuer
            usable = $certificate.HasPrivateKey -and $certificate.NotAfter -gt (Get-Date)
        }
    }
}

function Read-WinRM {
    $service = Get-WSManInstance -ResourceURI winrm/config/service
    $auth = Get-WSManInstance -ResourceURI winrm/config/service/auth
    @{
        switches = @{
            AllowUnencrypted = Read-Setting -Document $service -Name AllowUnencrypted
            Basic = Read-Setting -Document $auth -Name Basic
            CredSSP = Read-Setting -Document $auth -Name CredSSP
        }
        listeners = @(Get-WSManInstance -ResourceURI winrm/config/listener -Enumerate | ForEach-Object {
                @{
                    transport = (Read-Setting -Document $_ -Name Transport).value
                    address = (Read-Setting -Document $_ -Name Address).value
                    port = [int](Read-Setting -Document $_ -Name Port).value
                    enabled = (Read-Setting -Document $_ -Name Enabled).value -eq 'true'
                    certificate = Read-Certificate -Thumbprint (Read-Setting -Document $_ -Name CertificateThumbprint).value
                }
            })
    }
}

function Read-Rule {
    foreach ($rule in Get-NetFirewallRule -Name 'drawbridge-*' -ErrorAction SilentlyContinue) {
        $ports = Get-NetFirewallPortFilter -AssociatedNetFirewallRule $rule
        @{
            name = $rule.Name
            effect = "$($rule.Enabled) $($rule.Action) $($rule.Direction) $($rule.Profile) $($ports.Protocol) $($ports.LocalPort)"
            sources = @((Get-NetFirewallAddressFilter -AssociatedNetFirewallRule $rule).RemoteAddress | ForEach-Object { [string]$_ })
        }
    }
}

$answer = @{}
# Waiting here saves starting PowerShell again and again on a guest that is busy.
$clock = [Diagnostics.Stopwatch]::StartNew()
while (($answer.obstacle = Get-Obstacle) -and $clock.Elapsed.TotalSeconds -lt $Given.patience) {
    Start-Sleep -Seconds 1
}
if ($answer.obstacle) {
    return $answer
}
$system = Get-CimInstance -ClassName Win32_ComputerSystem
$winrm = Get-NamedService -Name WinRM
$answer.name = [string]$system.DNSHostName
$answer.member = [bool]$system.PartOfDomain
# A domain controller has no local accounts.
$answer.account = if ($system.DomainRole -lt 4) { Read-Account } else { $null }
$answer.record = if (Test-Path -LiteralPath $recordPath) { -join (Get-Content -LiteralPath $recordPath -Encoding UTF8) } else { '' }
$answer.note = if (Test-Path -LiteralPath $notePath) { -join (Get-Content -LiteralPath $notePath -Encoding UTF8) } else { '' }
$answer.adapters = @(Read-Adapter)
$answer.search_domains = @((Get-DnsClientGlobalSetting).SuffixSearchList | Where-Object { $_ } | ForEach-Object { [string]$_ })
$answer.winrm_automatic = $winrm.StartMode -eq 'Auto'
$answer.winrm = if ($winrm.State -eq 'Running') { Read-WinRM } else { $null }
$answer.rules = @(Read-Rule)
$answer
