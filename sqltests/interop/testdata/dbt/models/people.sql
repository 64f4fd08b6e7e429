{{ config(materialized='table', indexes=[{'columns': ['id'], 'unique': true}, {'columns': ['region']}]) }}
select id, region from {{ source('raw', 'customers') }}
