{{ config(materialized='incremental') }}
select id, amount, changed from {{ ref('paid_orders') }}
{% if is_incremental() %} where changed > (select max(changed) from {{ this }}) {% endif %}
