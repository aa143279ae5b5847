---
ad_domain: ad.example.com
ad_servers_ou: OU=Servers,DC=ad,DC=example,DC=com
