name: kiosk
version: 1.0.0
description: A self-service kiosk that can start with the link down
namespace: kiosk
parameters:
  registry_password:
    description: For the shop's image registry; a real shop sets it from a Secret, with parametersFrom
    secret: true
    default: example-only-Tk47
