{{ config(schema='reports') }}
select region, manager, total, (select count(*) from {{ ref('people') }}) as people
from {{ ref('revenue') }} join {{ ref('regions') }} using (region)
