# On Linux, .NET can't bind with Negotiate and a password. This sends the same requests after a simple bind over TLS.

[NoRunspaceAffinity()]
class LabLdapOptions {
    [int]$ProtocolVersion
    [bool]$Signing
    [bool]$Sealing
    [string]$ReferralChasing
}

[NoRunspaceAffinity()]
class LabLdapConnection {
    [LabLdapOptions]$SessionOptions = [LabLdapOptions]::new()
    [string]$AuthType = 'Negotiate'
    [timespan]$Timeout = [timespan]::FromSeconds(30)
    hidden [object]$Real

    LabLdapConnection([string]$server) {
        $identifier = New-Object DirectoryServices.Protocols.LdapDirectoryIdentifier $server, 636
        $this.Real = New-Object DirectoryServices.Protocols.LdapConnection $identifier
    }

    [void] Bind([Net.NetworkCredential]$login) {
        if ($this.AuthType -ne 'Negotiate' -or -not $this.SessionOptions.Signing) {
            throw 'A more secure authentication method is required for this server.'
        }
        $this.Real.AuthType = 'Basic'
        $this.Real.Timeout = $this.Timeout
        $this.Real.SessionOptions.ProtocolVersion = 3
        $this.Real.SessionOptions.SecureSocketLayer = $true
        $this.Real.SessionOptions.ReferralChasing = $this.SessionOptions.ReferralChasing
        $name = if (-not $login.Domain) { $login.UserName }
        elseif ($login.Domain.Contains('.')) { "$($login.UserName)@$($login.Domain)" }
        else { "$($login.Domain)\$($login.UserName)" }
        $this.Real.Bind([Net.NetworkCredential]::new($name, $login.Password))
    }

    [object] SendRequest([object]$request) {
        return $this.Real.SendRequest($request)
    }

    [void] Dispose() {
        $this.Real.Dispose()
    }
}

[psobject].Assembly.GetType('System.Management.Automation.TypeAccelerators').
    GetField('builtinTypeAccelerators', [Reflection.BindingFlags]'NonPublic, Static').
    GetValue($null)['System.DirectoryServices.Protocols.LdapConnection'] = [LabLdapConnection]
