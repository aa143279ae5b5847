# Gives the computer account a new password. Returns whether the domain then trusts the computer.
param($Given)

$password = [Net.NetworkCredential]::new('', [string]$Given.password).SecurePassword
$where = if ($Given.server) { @{ Server = $Given.server } } else { @{} }
Test-ComputerSecureChannel -Repair -Credential ([pscredential]::new($Given.user, $password)) @where
