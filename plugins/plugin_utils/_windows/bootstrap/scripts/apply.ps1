# Takes the steps in order. Returns how many it finished, and why not the next.
param($Given)

$actions = @{}

# No cmdlet sets these flags.
function Set-AccountFlag([string]$Flag) {
    net.exe user (Get-Administrator).Name $Flag
    if ($LASTEXITCODE) {
        throw "net user $Flag ended with status $LASTEXITCODE"
    }
}

$actions.require_password = {
    Set-AccountFlag -Flag '/passwordreq:yes'
}

$actions.password = {
    param($step)
    $user = Get-Administrator
    Set-LocalUser -Name $user.Name -Password (ConvertTo-SecureString -String $step.password -AsPlainText -Force)
    if (-not (Get-Administrator).PasswordLastSet) {
        # "Must change at next logon", which WinRM cannot do.
        Set-AccountFlag -Flag '/logonpasswordchg:no'
    }
    if (-not $user.PasswordRequired) {
        & $actions.require_password
    }
    $record = @{
        version = $step.version
        vm = $step.vm
        user = $user.Name
        digest = $step.digest
        password_set = Format-Moment -Time (Get-Administrator).PasswordLastSet
    }
    Set-Content -LiteralPath $recordPath -Value (ConvertTo-Json -InputObject $record -Compress) -Encoding UTF8
}

$actions.enable = {
    Enable-LocalUser -Name (Get-Administrator).Name
}

$actions.remove_address = {
    param($step)
    Remove-NetIPAddress -InterfaceIndex $step.index -IPAddress $step.ip -Confirm:$false
}

$actions.address = {
    param($step)
    if ($step.ip -notlike '*:*') {
        Set-NetIPInterface -InterfaceIndex $step.index -AddressFamily IPv4 -Dhcp Disabled
    }
    New-NetIPAddress -InterfaceIndex $step.index -IPAddress $step.ip -PrefixLength $step.prefix
    # Windows now asks the network whether another host has the address.
    foreach ($second in 1..10) {
        if ("$((Get-NetIPAddress -InterfaceIndex $step.index -IPAddress $step.ip).AddressState)" -ne 'Tentative') {
            break
        }
        Start-Sleep -Seconds 1
    }
}

function Set-Gateway([int]$Index, [string]$Destination, [string]$Gateway) {
    $active = @(Get-NextHop -Index $Index -Destination $Destination -Store ActiveStore)
    $lasting = @(Get-NextHop -Index $Index -Destination $Destination -Store PersistentStore)
    # A route that DHCP has left behind is gone after a restart, and is in the way of one that stays.
    $settled = $active -contains $Gateway -and $lasting -contains $Gateway
    foreach ($hop in $active + $lasting | Select-Object -Unique) {
        # Other link-local ones come from router advertisements.
        $stays = if ($hop -eq $Gateway) { $settled } else { $hop -like 'fe80:*' }
        if (-not $stays) {
            Remove-NetRoute -InterfaceIndex $Index -DestinationPrefix $Destination -NextHop $hop -Confirm:$false
        }
    }
    if ($Gateway -and -not $settled) {
        New-NetRoute -InterfaceIndex $Index -DestinationPrefix $Destination -NextHop $Gateway
    }
}

$actions.gateway = {
    param($step)
    Set-Gateway -Index $step.index -Destination $step.destination -Gateway $step.gateway
}

$actions.dhcp = {
    param($step)
    Set-Gateway -Index $step.index -Destination '0.0.0.0/0'
    Set-NetIPInterface -InterfaceIndex $step.index -AddressFamily IPv4 -Dhcp Enabled
}

$actions.dns = {
    param($step)
    Set-DnsClientServerAddress -InterfaceIndex $step.index -ServerAddresses $step.servers
}

$actions.search = {
    param($step)
    Set-DnsClientGlobalSetting -SuffixSearchList $step.domains
}

$actions.service = {
    Set-Service -Name WinRM -StartupType Automatic
    Start-Service -Name WinRM
}

$actions.switch = {
    param($step)
    Set-WSManInstance -ResourceURI $step.resource -ValueSet @{ $step.name = $step.value }
}

$actions.note = {
    param($step)
    $der = [Convert]::ToBase64String((Get-MachineCertificate -Thumbprint $step.thumbprint).RawData)
    $note = @{ version = $step.note.version; vm = $step.note.vm; user = $step.note.user; certificate = $der }
    Set-Content -LiteralPath $notePath -Value (ConvertTo-Json -InputObject $note -Compress) -Encoding UTF8
}

$actions.listener = {
    param($step)
    $values = @{ Port = [string]$step.port; Enabled = 'true' }
    if ($step.transport -eq 'HTTPS') {
        $certificate = Get-MachineCertificate -Thumbprint $step.thumbprint
        if (-not $certificate) {
            # Dated back, since a new guest's clock is often hours ahead.
            $life = @{ NotBefore = (Get-Date).AddDays(-2); NotAfter = (Get-Date).AddYears(10) }
            $certificate = New-SelfSignedCertificate -DnsName $step.name -FriendlyName $step.label -CertStoreLocation Cert:\LocalMachine\My @life
        }
        $values.CertificateThumbprint = $certificate.Thumbprint
        $values.Hostname = $certificate.GetNameInfo('SimpleName', $false)
    }
    foreach ($address in $step.replaces) {
        Remove-WSManInstance -ResourceURI winrm/config/listener -SelectorSet @{ Address = $address; Transport = $step.transport }
    }
    New-WSManInstance -ResourceURI winrm/config/listener -SelectorSet @{ Address = '*'; Transport = $step.transport } -ValueSet $values
    if ($step.transport -eq 'HTTPS') {
        & $actions.note @{ note = $step.note; thumbprint = $certificate.Thumbprint }
    }
}

$actions.rule = {
    param($step)
    $rule = @{
        Name = $step.name
        Enabled = 'True'
        Action = 'Allow'
        Direction = 'Inbound'
        # A join switches the host to the Domain profile.
        Profile = 'Any'
        Protocol = 'TCP'
        LocalPort = [string]$step.port
        RemoteAddress = [string[]]$step.sources
    }
    if ($step.exists) { Set-NetFirewallRule @rule } else { New-NetFirewallRule -DisplayName $step.title @rule }
}

$actions.rename = {
    param($step)
    Rename-Computer -NewName $step.name -Force -WarningAction SilentlyContinue
    # The delay lets this script's answer out.
    shutdown.exe /r /t 2 /d p:2:4
    # 1190: a restart is already on its way.
    if ($LASTEXITCODE -notin 0, 1190) {
        throw "shutdown.exe ended with status $LASTEXITCODE"
    }
}

$answer = @{ done = 0 }
try {
    foreach ($step in $Given.steps) {
        $null = & $actions[$step.action] $step
        $answer.done++
    }
}
catch {
    $answer.error = $_.Exception.Message
}
$answer
