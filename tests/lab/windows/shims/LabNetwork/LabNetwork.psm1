# Adapters, addresses, routes and DNS, with a subset of their documented parameters. The work is done in tcpip.py.

# These cmdlets are functions in a module on Windows too. Their errors end nothing unless the global preference says so.
function Invoke-Cim([string]$Call, [hashtable]$Arguments = @{}) {
    try { Invoke-System $Call $Arguments } catch { Write-Error -ErrorRecord $_ }
}

function Get-NetAdapter {
    [CmdletBinding()]
    param()
    Invoke-Cim net_adapters
}

function Get-NetIPInterface {
    [CmdletBinding()]
    param()
    Invoke-Cim ip_interfaces
}

function Set-NetIPInterface {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory)][uint32]$InterfaceIndex,
        [Parameter(Mandatory)][ValidateSet('IPv4')][string]$AddressFamily,
        [Parameter(Mandatory)][ValidateSet('Enabled', 'Disabled')][string]$Dhcp
    )
    Invoke-Cim set_dhcp @{ index = $InterfaceIndex; on = $Dhcp -eq 'Enabled' }
}

function Get-NetIPAddress {
    [CmdletBinding()]
    param([Parameter(Position = 0)][string]$IPAddress, [uint32]$InterfaceIndex)
    $found = @(Invoke-Cim ip_addresses).Where({
            (-not $IPAddress -or $_.IPAddress -eq $IPAddress) -and (-not $InterfaceIndex -or $_.InterfaceIndex -eq $InterfaceIndex)
        })
    $found.Count ? $found : (Write-Error 'No matching MSFT_NetIPAddress objects found.')
}

function New-NetIPAddress {
    [CmdletBinding()]
    param([Parameter(Mandatory, Position = 0)][string]$IPAddress, [Parameter(Mandatory)][uint32]$InterfaceIndex, [byte]$PrefixLength = 32)
    Invoke-Cim add_address @{ index = $InterfaceIndex; address = "$IPAddress/$PrefixLength" }
    Get-NetIPAddress -IPAddress $IPAddress -InterfaceIndex $InterfaceIndex
}

function Remove-NetIPAddress {
    [CmdletBinding(SupportsShouldProcess, ConfirmImpact = 'High')]
    param([Parameter(Mandatory, Position = 0)][string]$IPAddress, [Parameter(Mandatory)][uint32]$InterfaceIndex)
    if ($PSCmdlet.ShouldProcess($IPAddress)) {
        Invoke-Cim remove_address @{ index = $InterfaceIndex; address = $IPAddress }
    }
}

function Get-NetRoute {
    [CmdletBinding()]
    param([ValidateSet('ActiveStore', 'PersistentStore')][string]$PolicyStore = 'ActiveStore')
    $found = @(Invoke-Cim routes @{ lasting = $PolicyStore -eq 'PersistentStore' })
    $found.Count ? $found : (Write-Error 'No MSFT_NetRoute objects found.' -Category ObjectNotFound)
}

function New-NetRoute {
    [CmdletBinding()]
    param(
        [Parameter(Mandatory, Position = 0)][ValidateSet('0.0.0.0/0', '::/0')][string]$DestinationPrefix,
        [Parameter(Mandatory)][uint32]$InterfaceIndex,
        [Parameter(Mandatory)][string]$NextHop
    )
    Invoke-Cim add_gateway @{ index = $InterfaceIndex; gateway = $NextHop }
    [pscustomobject]@{ InterfaceIndex = $InterfaceIndex; DestinationPrefix = $DestinationPrefix; NextHop = $NextHop }
}

function Remove-NetRoute {
    [CmdletBinding(SupportsShouldProcess, ConfirmImpact = 'High')]
    param(
        [Parameter(Mandatory, Position = 0)][ValidateSet('0.0.0.0/0', '::/0')][string]$DestinationPrefix,
        [Parameter(Mandatory)][uint32]$InterfaceIndex,
        [Parameter(Mandatory)][string]$NextHop
    )
    if ($PSCmdlet.ShouldProcess($NextHop)) {
        Invoke-Cim remove_gateway @{ index = $InterfaceIndex; gateway = $NextHop }
    }
}

function Get-DnsClientServerAddress {
    [CmdletBinding()]
    param([ValidateSet('IPv4', 'IPv6')][string]$AddressFamily)
    @(Invoke-Cim resolvers).Where({ -not $AddressFamily -or $_.AddressFamily -eq ($AddressFamily -eq 'IPv4' ? 2 : 23) })
}

function Set-DnsClientServerAddress {
    [CmdletBinding()]
    param([Parameter(Mandatory)][uint32]$InterfaceIndex, [Parameter(Mandatory)][string[]]$ServerAddresses)
    Invoke-Cim set_resolvers @{ index = $InterfaceIndex; servers = $ServerAddresses }
}

function Get-DnsClientGlobalSetting {
    [CmdletBinding()]
    param()
    [pscustomobject]@{ SuffixSearchList = [string[]]@(Invoke-Cim search_list) }
}

function Set-DnsClientGlobalSetting {
    [CmdletBinding()]
    param([Parameter(Mandatory)][string[]]$SuffixSearchList)
    Invoke-Cim set_search_list @{ domains = $SuffixSearchList }
}

Export-ModuleMember -Function Get-NetAdapter, Get-NetIPInterface, Set-NetIPInterface, Get-NetIPAddress, New-NetIPAddress,
    Remove-NetIPAddress, Get-NetRoute, New-NetRoute, Remove-NetRoute, Get-DnsClientServerAddress,
    Set-DnsClientServerAddress, Get-DnsClientGlobalSetting, Set-DnsClientGlobalSetting
