{{ config(materialized='incremental', unique_key='id', incremental_strategy='merge') }}
select id, amount, changed from {{ ref('paid_orders') }}
{% if is_incremental() %} where changed > (select max(changed) from {{ this }}) {% endif %}
