apiVersion: v1
kind: Secret
metadata:
    name: payments
stringData:
    API_KEY: ENC[AES256_GCM,data:VVVNAjvpizhzjQB7xRw=,iv:v4jWa1JN7qBsFmlFL2yAEbimNqe5oczIXoD4C2/24SE=,tag:rEA1WfP1X/3EdnrfCUKXhw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSA4ZlFCZ1l4RXNwMlVwSi8r
            b1VES0MzYTE3TEp2ZE9Wck8rL1pGQXBzaUVJCnVGN2ZzTFhWTEtzbmhsVEhMemEy
            aGp0SEovSDVDWmJuaEQ1L1VyYm5pRmMKLS0tIE1VTUNDTnovaU10MGFlQXA3NU5L
            RjhyaUN4blVnNVRtVWRERXZKZmxwN00KQhgr2rIN5weB6sCYlel/zcc3giKp/JlS
            I11CzYq5Bvk4yPajovKC+JjNZb6qhTZHq7p/u+mxRWaUhMEYSvJ+Ag==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1rdwatmt6nd2pc0wrzcwl8s0069n2unp3m0f6rskuw7p4g35tvyfq02wzg5
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-30T04:26:08Z"
    mac: ENC[AES256_GCM,data:tmujdRp/8LkQE6Rv4hpd2bqSlauvFZLLg7oJk9E2QIjSy5k3W2lC0d/Ym0iXOcoOz2QvgZAXMhc2ZtrgZ1UhgRBKRte4dNuyPuVxGI8zfj+/5ifLZth84Ffp9hp/EkRdbZCrwIfLNSaIhnuK9dkHT7blvG+a6ndQrsusCdzbhN4=,iv:8dusgCroGMFAcKag5SYTQqVCWKIrqRjaqlryuCEYjVk=,tag:pIpff1N3ni5QvwFxdedhqw==,type:str]
    version: 3.13.1
