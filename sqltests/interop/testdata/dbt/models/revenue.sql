{{ config(materialized='table') }}
select region, sum(amount) as total, avg(embedding) as centre
from {{ ref('paid_orders') }} o join {{ ref('people') }} p on p.id = o.customer
group by region
