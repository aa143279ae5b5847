# Leaves the domain without a word to it. Remove-Computer would disable whichever account has the host's name, and
# fails when there is none.
param($Given)

function Invoke-Change([string]$Method, [hashtable]$Arguments) {
    $system = Get-CimInstance -ClassName Win32_ComputerSystem
    $status = (Invoke-CimMethod -InputObject $system -MethodName $Method -Arguments $Arguments).ReturnValue
    if ($status) {
        throw [ComponentModel.Win32Exception]::new([int]$status)
    }
}

Invoke-Change UnjoinDomainOrWorkgroup @{ FUnjoinOptions = [uint32]0 }
Invoke-Change JoinDomainOrWorkgroup @{ Name = [string]$Given.workgroup; FJoinOptions = [uint32]0 }
