{{ config(materialized='incremental', unique_key='id', on_schema_change='sync_all_columns') }}
select id, amount, changed,
  {% if var('run') == 1 %} customer, 'a'::varchar(1) as code {% else %} amount * 2 as doubled, 'abc'::varchar(3) as code {% endif %}
 from {{ ref('paid_orders') }}
{% if is_incremental() %} where changed > (select max(changed) from {{ this }}) {% endif %}
