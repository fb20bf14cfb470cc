default_provider: local
providers:
  local:
    api_key: made-up-key
    base_url: http://provider.invalid/v1
    default_model: small
