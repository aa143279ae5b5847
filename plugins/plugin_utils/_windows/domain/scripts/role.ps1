param($Given)

(Get-CimInstance -ClassName Win32_ComputerSystem -Property DomainRole).DomainRole -ge 4
